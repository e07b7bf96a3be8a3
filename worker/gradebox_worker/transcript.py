"""Reads a child's output as bounded, tagged lines. Whatever the child sends, this neither hangs nor grows."""

import signal
from typing import TYPE_CHECKING

from gradebox.errors import SandboxError
from gradebox_runner import protocol
from gradebox_runner.meter import MAX_THREADS
from gradebox_runner.monitor import Ending
from gradebox_worker.sandbox import Check

if TYPE_CHECKING:
    from gradebox.models import Outcome

MAX_MESSAGE_BYTES = 1 << 14


class Stopped(Exception):
    """The check cannot go on, and the program is the cause."""

    def __init__(self, outcome: "Outcome", detail: str) -> None:
        super().__init__(detail)
        self.outcome: Outcome = outcome
        self.detail = detail


class Failed(Stopped):
    """One test has failed. The child can go on to the next."""


class Transcript:
    def __init__(self, check: Check) -> None:
        self._check = check
        self._buffer = bytearray()
        self._skipping = False  # the rest of a line that was too long
        self.trusted = True  # until the program starts

    def expect(self, tag: bytes, max_bytes: int = MAX_MESSAGE_BYTES) -> bytes:
        """The rest of the next line, which must start with `tag`."""
        return self.expect_any(tag, max_bytes)[1]

    def expect_any(self, tags: bytes, max_bytes: int) -> tuple[bytes, bytes]:
        line = self._line(max(max_bytes, MAX_MESSAGE_BYTES))
        found, payload = line[:1], line[1:]
        if found and found in tags and len(payload) <= max_bytes:
            return found, payload
        if found == protocol.RAISED:
            raise raised(text(payload))
        if self.trusted:
            raise SandboxError(f"the runner failed: {text(payload)}")
        if tags == protocol.VALUE and found == protocol.NOT_PLAIN:
            raise Failed(
                "unsupported_result", f"returned {text(payload)}, which cannot be carried as plain data"
            )
        if tags == protocol.VALUE == found:
            raise Failed("wrong_answer", "returned a value that is far too large")
        raise junk()

    def _line(self, max_bytes: int) -> bytes:
        """The next line, or, if it is longer than `max_bytes`, a part of it that is too."""
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            searched = len(self._buffer)
            if searched > max_bytes + 1:
                part, self._buffer, self._skipping = bytes(self._buffer), bytearray(), True
                return part
            data = self._check.read()
            if isinstance(data, Ending):
                raise _ended(data)
            if self._skipping:
                _, line_end, data = data.partition(b"\n")
                self._skipping = not line_end
            self._buffer += data
        line = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        return line


def text(payload: bytes) -> str:
    """A child's words, safe to print on a terminal."""
    decoded = payload[:2000].decode("utf-8", "replace")[:500]
    return "".join(character if character.isprintable() else "?" for character in decoded)


def raised(error: str) -> Failed:
    out_of_memory = error.partition(":")[0] == "MemoryError"
    return Failed("memory_limit" if out_of_memory else "runtime_error", f"raised {error}")


def junk() -> Stopped:
    return Stopped("invalid_output", "wrote to the grader's pipe")


def out_of_time() -> Stopped:
    return Stopped("timeout", "ran out of CPU time")


def _ended(ending: Ending) -> Stopped:
    match ending:
        case Ending("cpu"):
            return out_of_time()
        case Ending("sleep"):
            return Stopped("timeout", "slept or waited for too long")
        case Ending("threads"):
            return Stopped("thread_limit", f"ran more than {MAX_THREADS} threads")
        case Ending("signal", signal.SIGSYS):
            return Stopped("crashed", "killed its own process")
        case Ending("signal", number):
            return Stopped("crashed", f"died of signal {number} ({signal.strsignal(number)})")
    return Stopped("runtime_error", f"exited with status {ending.code}")
