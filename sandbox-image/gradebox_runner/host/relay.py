"""The first process of a sandbox container: the monitor, spoken to over stdin and stdout.

`wire/frames.py` has the messages. When stdin closes, because the worker is done or dead, the relay exits and
the container with it.
"""

import hashlib
import json
import marshal
import os
import select
import sys
import time
from contextlib import suppress
from pathlib import Path

from gradebox_runner.confine import kernel
from gradebox_runner.host import library
from gradebox_runner.host.monitor import ForkServer
from gradebox_runner.host.running import RunnerError, RunningChild, RunningPair
from gradebox_runner.wire import frames, protocol
from gradebox_runner.wire.frames import Frame
from gradebox_runner.wire.protocol import Ending, Launch

KEEP_ALIVE_SECONDS = 1.0  # an empty DATA shows that a quiet container is not a stuck one
_OPENING = protocol.PROGRAM + protocol.SETUP_DONE + protocol.SHARED + protocol.LOADED + protocol.SEEN
_HELD_BYTES = 1024


def runner_digest() -> str:
    """Tells whether an image was built from the same runner as the worker has."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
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
    _send(Frame(frames.HELLO, payload=json.dumps(hello).encode()))
    while True:
        frame = Frame.read(_read_stdin)
        if frame.kind == frames.RUN:
            _run(server, frame)


def _packages(directory: Path) -> dict[str, str]:
    found = {}
    for path in directory.iterdir():
        name = path.name.partition(".")[0]
        if path.suffix in (".py", ".so") or (path.is_dir() and path.name.isidentifier()):
            found[name] = str(path / "__init__.py" if (path / "__init__.py").exists() else path)
    return found


def _run(server: ForkServer, request: Frame) -> None:
    with server.run(*map(Launch._make, marshal.loads(request.payload))) as check:
        while output := _next_output(check):
            data, ending = output
            place = (request.number, check.cpu_seconds(), check.slept_seconds())
            replies = [Frame(frames.DATA, *place, data)] if data or not ending else []
            if ending:
                kind = frames.HANDOVER if ending.reason == protocol.HANDOVER else frames.ENDING
                replies.append(Frame(kind, *place, json.dumps(ending).encode()))
            _send(*replies)
            if replies[-1].kind == frames.ENDING:
                return


def _next_output(child: RunningChild | RunningPair) -> tuple[bytes, Ending | None] | None:
    """The next output worth sending, or None if the worker speaks first, which ends the check.

    Each message passes through two of Docker's processes, so what the worker cannot act on yet is held.
    """
    until = time.monotonic() + KEEP_ALIVE_SECONDS
    data = b""
    while not select.select([0], [], [], 0)[0]:
        if isinstance(output := child.read(wake_fd=0), Ending):
            return data, output
        data += output
        if child.done:
            continue
        only_begun = len(data) < _HELD_BYTES and all(line[:1] in _OPENING for line in data.split(b"\n"))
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


def _send(*replies: Frame) -> None:
    sys.stdout.buffer.write(b"".join(frame.to_bytes() for frame in replies))
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):
        try:
            main(Path(sys.argv[1]))
        except (RunnerError, OSError) as error:
            _send(Frame(frames.FAULT, payload=str(error).encode()))
