"""Tests that all read `call == value`. The response's child makes the calls, and the worker compares."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

from gradebox_runner.wire import protocol, values
from gradebox_runner.wire.jobs import LiteralJob
from gradebox_worker.examine.examination import Examination, failure_fields
from gradebox_worker.examine.problems import FailureFields, PreparedProblem
from gradebox_worker.examine.transcript import Failed, Stopped, Transcript

_MAX_REPORT_BYTES = 1 << 16


@dataclass(frozen=True, kw_only=True, eq=False)
class LiteralProblem(PreparedProblem):
    calls: bytes  # see `protocol.pack_code`
    argument_names: list[str]
    expected_lines: bytes  # an encoded value for each call
    sources: bytes  # JSON: each test, its arguments and its expected value as text, for `explain`

    @cached_property
    def expected(self) -> list[bytes]:
        return self.expected_lines.split(b"\n")

    def run_tests(self, exam: Examination) -> None:
        def test(expected: bytes) -> None:
            received = transcript.expect(protocol.VALUE, values.max_equal_bytes(expected))
            if not values.equal(received, expected, exam.rules.float_tolerance):
                raise Failed("wrong_answer", "returned a wrong value")

        with exam.run(self._job(exam)) as check:
            transcript = Transcript(check, exam.seen)
            if exam.await_load(transcript):
                exam.tally(partial(test, expected) for expected in self.expected)
            exam.charge(check.cpu_seconds())

    def explain(self, exam: Examination) -> FailureFields:
        number = exam.found.first_failure or 1
        test, arguments, expected = json.loads(self.sources)[number - 1]
        failure: FailureFields = {"test": test, "input": arguments, "expected": expected}
        with exam.run(self._job(exam, number)) as check, suppress(Stopped, ValueError, RecursionError):
            transcript = Transcript(check)
            if load_failure := exam.explain_load(transcript):
                return load_failure
            for earlier in self.expected[: number - 1]:
                transcript.expect(protocol.VALUE, values.max_equal_bytes(earlier))
            report = json.loads(transcript.expect(protocol.REPORT, _MAX_REPORT_BYTES))
            return failure_fields(report) | failure
        return failure

    def _job(self, exam: Examination, explain_call: int = 0) -> LiteralJob:
        owner, name = self.entries[0]
        load = exam.load_job(explain=bool(explain_call))
        return LiteralJob(load, self.calls, owner or name, self.argument_names, explain_call)
