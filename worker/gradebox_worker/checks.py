"""Rules 4 to 8: runs checks in the sandbox and judges what comes back."""

import json
from dataclasses import dataclass

from gradebox.errors import ProblemError, SandboxError
from gradebox.models import Outcome
from gradebox_runner import protocol, values
from gradebox_runner.protocol import CallJob, HiddenJob, Limits, LocateJob, ProbeJob
from gradebox_runner.syntax import Definition
from gradebox_worker.problems import PreparedProblem
from gradebox_worker.sandbox import Sandbox
from gradebox_worker.transcript import Stopped, Transcript, junk, out_of_time, raised, text

_MAX_FACTS_BYTES = 1 << 30  # holds a class name, which is as long as the program makes it


@dataclass
class HiddenResult:
    outcome: Outcome
    detail: str | None = None
    compiles: bool = False
    loads: bool = False
    definition: Definition | None = None
    # Set if the program bound the test function's name: the line of the function bound to it, or 0.
    bound_line: int | None = None
    tests_passed: int = 0
    cpu_seconds: float = 0.0


class Checks:
    """The checks of one program."""

    def __init__(self, sandbox: Sandbox, problem: PreparedProblem, program: str, limits: Limits) -> None:
        self._sandbox = sandbox
        self._problem = problem
        self._program = program
        self._limits = limits

    def hidden_tests(self) -> HiddenResult:
        problem = self._problem
        job = HiddenJob(
            problem.setup,
            self._program,
            problem.test_function,
            problem.calls,
            bool(problem.shown_fingerprint),
        )
        result = HiddenResult("syntax_error")
        with self._sandbox.run(job, self._limits) as check:
            transcript = Transcript(check)
            _read_facts(transcript, result)
            if not result.compiles:
                return result
            _await_setup(transcript)
            try:
                _await_load(transcript, result)
                for expected in problem.expected:
                    received = transcript.expect(protocol.VALUE, values.max_equal_bytes(expected))
                    if not values.equal(received, expected):
                        raise Stopped("wrong_answer", "returned a wrong value")
                    result.tests_passed += 1
                result.outcome = "passed"
            except Stopped as stop:
                where = f"test {result.tests_passed + 1}" if result.loads else "while loading, the program"
                result.outcome, result.detail = stop.outcome, f"{where} {stop.detail}"
            result.cpu_seconds = check.cpu_seconds()
        if result.outcome == "passed" and result.cpu_seconds > self._limits.cpu_seconds:
            result.outcome, result.detail = "timeout", f"the last test {out_of_time().detail}"
            result.tests_passed -= 1
        return result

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
            _await_setup(transcript)
            try:
                transcript.expect(protocol.VALUE)
            except Stopped:
                return False
            return check.cpu_seconds() <= self._limits.cpu_seconds


def _read_facts(transcript: Transcript, result: HiddenResult) -> None:
    try:
        facts = json.loads(transcript.expect(protocol.PROGRAM, _MAX_FACTS_BYTES))
    except Stopped as stop:
        if stop.outcome == "runtime_error":  # a parser can crash or run long, but it does not exit
            raise SandboxError(f"the runner {stop.detail}") from None
        result.detail = f"the compiler {stop.detail}"
        return
    result.compiles = facts["error"] is None
    result.detail = None if result.compiles else _quote(facts["error"])
    result.definition = Definition(*facts["definition"]) if facts["definition"] else None


def _await_setup(transcript: Transcript) -> None:
    try:
        transcript.expect(protocol.SETUP_DONE)
    except Stopped as stop:
        raise ProblemError(f"under these rules its setup_code or reference solution {stop.detail}") from None
    transcript.trusted = False


def _await_load(transcript: Transcript, result: HiddenResult) -> None:
    try:
        loaded = json.loads(transcript.expect(protocol.LOADED))
    except (ValueError, RecursionError):
        raise junk() from None
    match loaded:
        case {"error": str() | None as error, "bound_line": int() | None as line} if (
            0 <= (line or 0) < 1 << 31
        ):
            result.bound_line = line
            if error is not None:
                raise raised(_quote(error))
            result.loads = True
        case _:
            raise junk()


def _quote(message: str) -> str:
    return text(message.encode("utf-8", "backslashreplace"))
