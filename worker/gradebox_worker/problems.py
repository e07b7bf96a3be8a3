"""A problem, split once into what a child may see and what stays in the worker."""

import json
from dataclasses import dataclass
from typing import Any

from gradebox.errors import ProblemError
from gradebox_runner import protocol
from gradebox_worker import messages
from gradebox_worker.sandbox import Sandbox
from gradebox_worker.transcript import Stopped, Transcript

PREPARE_LIMITS = protocol.Limits(cpu_seconds=30.0, memory_mb=2048)
_MAX_REPORT_BYTES = 512 << 20


@dataclass(frozen=True)
class PreparedProblem:
    # Marshalled code, made by a child that held no response. The worker passes it on unopened.
    setup: bytes
    calls: bytes  # or, with no expected values, whole tests for a judge
    expected: list[bytes]
    tests_total: int
    borrowed: list[str]
    node_classes: list[str]
    entry_class: str | None
    entry_name: str
    stateless_setup: bool
    test_function: str
    reference_solution: str | None
    reference_error: str | None
    shown_tests: str | None
    shown_fingerprint: str | None

    @property
    def root(self) -> str:
        return self.entry_class or self.entry_name

    def to_bytes(self) -> bytes:
        fields = {
            name: value for name, value in vars(self).items() if name not in ("setup", "calls", "expected")
        }
        return messages.pack(json.dumps(fields).encode(), self.setup, self.calls, b"\n".join(self.expected))

    @classmethod
    def from_bytes(cls, data: bytes) -> "PreparedProblem":
        fields, setup, calls, expected = messages.unpack(data)
        return cls(setup, calls, expected.splitlines(), **json.loads(fields))


def prepare(sandbox: Sandbox, problem: dict[str, Any]) -> PreparedProblem:
    """`problem` has the fields of a `Problem`."""
    job = protocol.PrepareJob._make(map(problem.get, protocol.PrepareJob._fields))
    with sandbox.run(job, PREPARE_LIMITS) as check:
        transcript = Transcript(check)
        try:
            transcript.expect(protocol.SETUP_DONE)
            transcript.trusted = False  # the problem's code may be anyone's
            report = json.loads(transcript.expect(protocol.REPORT, _MAX_REPORT_BYTES))
        except Stopped as stop:
            raise ProblemError(f"its own code {stop.detail}") from None
        except ValueError:
            raise ProblemError("its own code wrote to the grader's pipe") from None
    match report:
        case {"refused": str(why)}:
            raise ProblemError(why)
        case {"setup": str(setup), "calls": str(calls), "expected": str(expected), "facts": dict(facts)}:
            return PreparedProblem(
                setup=bytes.fromhex(setup),
                calls=bytes.fromhex(calls),
                expected=bytes.fromhex(expected).splitlines(),
                test_function=job.test_function,
                reference_solution=job.reference_solution,
                shown_tests=job.shown_tests,
                **facts,
            )
    raise ProblemError("its own code wrote to the grader's pipe")
