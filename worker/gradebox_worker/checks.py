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

    def runs_swapped(self, statements: str, reference: str | None) -> bool:
        """The same, with the reference's entry point, or without a reference one that returns 0."""
        entry = (self._problem.entry_class, self._problem.entry_name)
        return self._passes(ProbeJob(self._problem.setup, self._program, statements, *entry, reference))

    def locate_binding(self, bound_line: int) -> tuple[int, int] | None:
        with self._sandbox.run(
            LocateJob(self._program, self._problem.test_function, bound_line), self._limits
        ) as check:
            try:
                lines = json.loads(Transcript(check).expect(protocol.REPORT))
            except Stopped:
                return None
        return (lines[0], lines[1]) if lines else None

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
