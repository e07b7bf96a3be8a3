"""Rules 8 and 10: the checks that call an override, and the tests that a prompt showed."""

import json

from gradebox_runner import protocol
from gradebox_runner.protocol import CallJob, Limits, LocateJob, ProbeJob
from gradebox_worker.hidden import await_setup
from gradebox_worker.problems import PreparedProblem
from gradebox_worker.sandbox import Sandbox
from gradebox_worker.transcript import Stopped, Transcript


class Checks:
    """The further checks of one program."""

    def __init__(self, sandbox: Sandbox, problem: PreparedProblem, program: str, limits: Limits) -> None:
        self._sandbox = sandbox
        self._problem = problem
        self._program = program
        self._limits = limits

    def runs(self, statements: str) -> bool:
        """Whether the program loads and `statements` then raise nothing."""
        return self._passes(CallJob(self._problem.setup, self._program, statements))

    def runs_with_stub(self, statements: str) -> bool:
        return self._probe(statements, None)

    def runs_with_reference(self, statements: str) -> bool:
        return self._probe(statements, self._problem.reference_solution)

    def locate_binding(self, bound_line: int) -> tuple[int, int] | None:
        with self._sandbox.run(
            LocateJob(self._program, self._problem.test_function, bound_line), self._limits
        ) as check:
            try:
                lines = json.loads(Transcript(check).expect(protocol.REPORT))
            except Stopped:
                return None
        return (lines[0], lines[1]) if lines else None

    def _probe(self, statements: str, reference: str | None) -> bool:
        problem = self._problem
        return self._passes(
            ProbeJob(
                problem.setup, self._program, statements, problem.entry_class, problem.entry_name, reference
            )
        )

    def _passes(self, job: CallJob | ProbeJob) -> bool:
        with self._sandbox.run(job, self._limits) as check:
            transcript = Transcript(check)
            try:
                transcript.expect(protocol.PROGRAM)
            except Stopped:  # a program so large that parsing it again broke a limit
                return False
            await_setup(transcript)
            try:
                transcript.expect(protocol.VALUE)
            except Stopped:
                return False
            return check.cpu_seconds() <= self._limits.cpu_seconds
