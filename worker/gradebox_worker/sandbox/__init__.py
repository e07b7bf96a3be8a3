"""What the grader needs of a sandbox. `tests/test_conformance.py` holds every one to the same guarantees."""

from contextlib import AbstractContextManager
from typing import Protocol

from gradebox import __version__
from gradebox_runner.monitor import Ending
from gradebox_runner.protocol import Job, Limits

DEFAULT_IMAGE = f"gradebox-sandbox:{__version__}"


class Check(Protocol):
    def read(self) -> bytes | Ending:
        """The child's next output, which may be empty, or why there will be no more."""

    def write(self, message: bytes) -> None:
        """Input for a job that takes it, one message between reads."""

    def cpu_seconds(self) -> float:
        """The CPU time that counts against the limit."""


class Sandbox(Protocol):
    python: str  # the version that runs the programs
    isolation: list[str]
    packages: list[str]  # what a program may import besides the standard library

    def run(self, job: Job, limits: Limits) -> AbstractContextManager[Check]:
        """A fresh, confined child, killed when the block ends. Raises SandboxError, then recovers."""

    def twin(self) -> "Sandbox":
        """Another like this one, for a check that needs two children at once."""

    def close(self) -> None: ...
