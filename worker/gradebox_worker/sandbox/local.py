"""The sandbox that needs no Docker and no root: a fork server on this machine."""

import json
import platform
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from gradebox.errors import SandboxError
from gradebox_runner import library
from gradebox_runner.library import Library
from gradebox_runner.monitor import ForkServer, RunnerError
from gradebox_runner.protocol import Job, Limits, encode_job, takes_input
from gradebox_worker.sandbox import Check
from gradebox_worker.sandbox.packages import locate_packages

FILE_LAYERS = ("landlock", "namespaces")
_USE_DOCKER = "Run gradebox on a Linux machine, or in Docker: see docs/deployment.md."


@dataclass(frozen=True)
class Confinement:
    """How this machine confines a child. Settled once, so that no later sandbox is silently weaker."""

    library: Library
    layers: list[str]
    missing: dict[str, str] = field(default_factory=dict)  # layer -> why it is not available

    @property
    def isolation(self) -> list[str]:
        return ["seccomp", *self.layers]

    def to_bytes(self) -> bytes:
        return json.dumps([self.library, self.layers]).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Confinement":
        found, layers = json.loads(data)
        return cls(Library(*found), layers)


def find_confinement(allowed_packages: Iterable[str] = ()) -> Confinement:
    if sys.platform != "linux":
        raise SandboxError(f"Cannot confine a response on {sys.platform}. {_USE_DOCKER}")
    try:
        found = library.discover(locate_packages(allowed_packages))
    except OSError as error:
        raise SandboxError(str(error)) from error
    missing = {}
    # Each in a process of its own: some hosts grant a user namespace and then refuse every mount in it.
    for layer in FILE_LAYERS:
        try:
            ForkServer(found, [layer], serves=False).close()
        except RunnerError as error:
            missing[layer] = str(error)
    layers = [layer for layer in FILE_LAYERS if layer not in missing]
    if not layers:
        causes = "; ".join(f"{layer}: {why}" for layer, why in missing.items())
        raise SandboxError(
            "Cannot confine a response: seccomp is needed, with Landlock or user namespaces "
            f"({causes}). {_USE_DOCKER}"
        )
    return Confinement(found, layers, missing)


class LocalSandbox:
    def __init__(self, confinement: Confinement) -> None:
        self.python = platform.python_version()
        self.isolation = confinement.isolation
        self.packages = sorted(confinement.library.packages)
        self._confinement = confinement
        self._server: ForkServer | None = None
        with self._guard():
            self._started()

    @contextmanager
    def run(self, job: Job, limits: Limits) -> Iterator[Check]:
        data = encode_job(job, limits.memory_mb)
        with self._guard(), self._started().run(data, limits.cpu_seconds, takes_input(job)) as child:
            yield child

    def twin(self) -> "LocalSandbox":
        return LocalSandbox(self._confinement)

    def close(self) -> None:
        if self._server is not None:
            self._server.close()
            self._server = None

    def _started(self) -> ForkServer:
        if self._server is None:
            self._server = ForkServer(self._confinement.library, self._confinement.layers)
        return self._server

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (RunnerError, OSError) as error:
            self.close()
            raise SandboxError(str(error)) from error
