"""The first process of a sandbox container: the monitor, spoken to over stdin and stdout.

The worker outside sends RUN with a job, and STOP if it has seen enough before the end. It gets the
child's output as DATA and then an ENDING, all with the job's number. The relay sees no expected value either.
A job that takes input starts with CONVERSE instead, and gets one DATA for each INPUT, which may be empty.
Between them the child waits for the worker, and that is not counted as sleep.

When stdin closes, because the worker is done or dead, the relay exits and the container with it.
"""

import hashlib
import json
import os
import select
import struct
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gradebox_runner import library, protocol
from gradebox_runner.confine import kernel
from gradebox_runner.monitor import Ending, ForkServer, RunnerError, RunningChild

RUN, CONVERSE, INPUT, STOP = b"R", b"C", b"I", b"S"
HELLO, DATA, ENDING, FAULT = b"H", b"D", b"E", b"F"
KEEP_ALIVE_SECONDS = 1.0  # an empty DATA shows that a quiet container is not a stuck one
_OPENING = protocol.PROGRAM + protocol.SETUP_DONE + protocol.EARLY + protocol.LOADED
_HELD_BYTES = 1024
_HEADER = struct.Struct("!cQdI")
ADDRESS_BYTES = 9  # of a header: the kind and the number


class Frame(NamedTuple):
    kind: bytes
    number: int = 0
    cpu_seconds: float = 0.0  # the limit in RUN, and the time used so far in the replies
    payload: bytes = b""

    def to_bytes(self) -> bytes:
        return _HEADER.pack(self.kind, self.number, self.cpu_seconds, len(self.payload)) + self.payload

    @classmethod
    def read(cls, read_exactly: Callable[[int], bytes]) -> "Frame":
        kind, number, cpu_seconds, size = _HEADER.unpack(read_exactly(_HEADER.size))
        return cls(kind, number, cpu_seconds, read_exactly(size))


def runner_digest() -> str:
    """Tells whether an image was built from the same runner as the worker has."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256("".join(path.read_text("utf-8") for path in sources).encode()).hexdigest()


def main(packages_directory: Path) -> None:
    kernel.drop_privileges()  # its children have the same user, and must not reach its memory through /proc
    found = library.discover(_packages(packages_directory))
    layers = ["landlock"]
    try:
        server = ForkServer(found, layers)
    except RunnerError:
        layers = []  # the container's read-only root, which holds only the library, stands in
        server = ForkServer(found, layers)
    hello = {
        "runner": runner_digest(),
        "python": sys.version.split()[0],
        "layers": layers,
        "packages": sorted(found.packages),
    }
    _send(Frame(HELLO, payload=json.dumps(hello).encode()))
    while True:
        frame = Frame.read(_read_stdin)
        if frame.kind in (RUN, CONVERSE):
            _run(server, frame)


def _packages(directory: Path) -> dict[str, str]:
    found = {}
    for path in directory.iterdir():
        name = path.name.partition(".")[0]
        if path.suffix in (".py", ".so") or (path.is_dir() and path.name.isidentifier()):
            found[name] = str(path / "__init__.py" if (path / "__init__.py").exists() else path)
    return found


def _run(server: ForkServer, request: Frame) -> None:
    converses = request.kind == CONVERSE
    with server.run(request.payload, request.cpu_seconds, converses) as child:
        while True:
            if converses:
                if (frame := Frame.read(_read_stdin)).kind != INPUT:
                    return
                if frame.payload:
                    child.write(frame.payload)
            if (output := _next_output(child, hold=not converses)) is None:
                return
            data, ending = output
            frames = [Frame(DATA, request.number, child.cpu_seconds(), data)] if data or not ending else []
            if ending:
                frames.append(Frame(ENDING, request.number, child.cpu_seconds(), json.dumps(ending).encode()))
            _send(*frames)
            if ending:
                return


def _next_output(child: RunningChild, hold: bool) -> tuple[bytes, Ending | None] | None:
    """None if the worker speaks first, which ends the check.

    Each message passes through two of Docker's processes, so what the worker cannot act on yet is held.
    """
    until = time.monotonic() + KEEP_ALIVE_SECONDS
    data = b""
    while not select.select([0], [], [], 0)[0]:
        if isinstance(output := child.read(wake_fd=0), Ending):
            return data, output
        data += output
        if hold and child.done:
            continue
        only_begun = (
            hold and len(data) < _HELD_BYTES and all(line[:1] in _OPENING for line in data.split(b"\n"))
        )
        if (data and not only_begun) or time.monotonic() > until:
            return data, None
    return None


def _read_stdin(size: int) -> bytes:
    data = bytearray()  # unbuffered, so that `select` tells the truth
    while len(data) < size:
        if not (chunk := os.read(0, size - len(data))):
            raise EOFError
        data += chunk
    return bytes(data)


def _send(*frames: Frame) -> None:
    sys.stdout.buffer.write(b"".join(frame.to_bytes() for frame in frames))
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):
        try:
            main(Path(sys.argv[1]))
        except (RunnerError, OSError) as error:
            _send(Frame(FAULT, payload=str(error).encode()))
