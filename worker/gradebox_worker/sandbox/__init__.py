"""What the grader needs of a sandbox. `tests/test_conformance.py` holds every one to the same guarantees."""

from contextlib import AbstractContextManager
from typing import Protocol

from gradebox_runner.monitor import Ending
from gradebox_runner.protocol import Job, Limits


class Check(Protocol):
    def read(self) -> bytes | Ending:
        """The child's next output, or why there will be no more."""

    def cpu_seconds(self) -> float:
        """The CPU time that counts against the limit. Nothing can be read after this."""


class Sandbox(Protocol):
    def run(self, job: Job, limits: Limits) -> AbstractContextManager[Check]:
        """A fresh, confined child, killed when the block ends. Raises SandboxError, then recovers."""

    def close(self) -> None: ...
