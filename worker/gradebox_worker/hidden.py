"""Rules 4 to 7: the check that describes a program, loads it and runs the hidden tests."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from gradebox.errors import ProblemError, SandboxError
from gradebox_runner import protocol, values
from gradebox_runner.protocol import EarlyChecks, EarlyResult, HiddenJob, JudgeJob, Limits, ServeJob
from gradebox_runner.syntax import Definition
from gradebox_worker.orders import CheckRules
from gradebox_worker.problems import PreparedProblem
from gradebox_worker.sandbox import Check, Sandbox
from gradebox_worker.transcript import Failed, Stopped, Transcript, junk, out_of_time, raised, text

if TYPE_CHECKING:
    from gradebox.models import Outcome

JUDGE_CPU_SECONDS = 5.0
# Early checks use the same clock as the hidden tests, so they run only where that is 1% of the limit at most.
MIN_CPU_SECONDS_FOR_EARLY = 100 * protocol.EARLY_CPU_SECONDS
MAX_CARRIED_BYTES = 64 << 20  # of one call or its reply
_Test = Callable[[], None]  # raises Stopped unless the test passes
_MAX_FACTS_BYTES = 1 << 30  # holds a class name, which is as long as the program makes it


@dataclass
class HiddenResult:
    outcome: "Outcome"
    detail: str | None = None
    compiles: bool = False
    loads: bool = False
    definition: Definition | None = None
    # Set if the program bound the test function's name: the line of the function bound to it, or 0.
    bound_line: int | None = None
    tests_passed: int = 0
    cpu_seconds: float = 0.0
    early: EarlyResult | None = None


class _TryAlone(Exception):
    """The early checks did not end in time, or may have had a part in the result."""


def run_hidden_tests(
    sandbox: Sandbox, judges: Callable[[], Sandbox], problem: PreparedProblem, program: str, rules: CheckRules
) -> HiddenResult:
    """`judges` gives a second sandbox, which only tests that are not literal need."""
    if problem.stateless_setup and rules.cpu_seconds >= MIN_CPU_SECONDS_FOR_EARLY:
        with suppress(_TryAlone):
            early = EarlyChecks(rules.loophole, problem.entry_class, problem.entry_name)
            return _check(sandbox, judges, problem, program, rules, early)
    return _check(sandbox, judges, problem, program, rules, None)


def _check(
    sandbox: Sandbox,
    judges: Callable[[], Sandbox],
    problem: PreparedProblem,
    program: str,
    rules: CheckRules,
    early: EarlyChecks | None,
) -> HiddenResult:
    limits = Limits(rules.cpu_seconds, rules.memory_mb)
    common = (
        problem.setup,
        program,
        problem.test_function,
        bool(problem.shown_fingerprint),
        early and early[:],
    )
    job = (
        HiddenJob(*common, problem.calls)
        if problem.expected
        else ServeJob(*common, problem.root, problem.node_classes)
    )
    result = HiddenResult("syntax_error")
    with sandbox.run(job, limits) as check, ExitStack() as stack:
        transcript = Transcript(check)
        _read_facts(transcript, result)
        if not result.compiles:
            return result
        await_setup(transcript)
        if result.early:
            result.early = _await_early(transcript)
        try:
            _await_load(transcript, result)
        except Stopped as stop:
            result.outcome, result.detail = stop.outcome, f"while loading, the program {stop.detail}"
        else:
            if problem.expected:
                tests = _literal_tests(transcript, problem, rules)
            else:
                tests = _judged_tests(
                    check, transcript, stack.enter_context(_judge(judges(), problem, rules)), problem
                )
            _run(tests, result, keep_going=rules.partial_credit)
        result.cpu_seconds = check.cpu_seconds()
    if result.early and result.outcome == "memory_limit":
        raise _TryAlone
    if result.outcome == "passed" and result.cpu_seconds > limits.cpu_seconds:
        result.outcome, result.detail = "timeout", f"the last test {out_of_time().detail}"
        result.tests_passed -= 1
    return result


def _run(tests: Iterator[_Test], result: HiddenResult, keep_going: bool) -> None:
    result.outcome = "passed"
    for number, test in enumerate(tests, 1):
        try:
            test()
            result.tests_passed += 1
        except Stopped as stop:
            if result.outcome == "passed":
                result.outcome, result.detail = stop.outcome, f"test {number} {stop.detail}"
            if not (keep_going and isinstance(stop, Failed)):
                return


def _literal_tests(transcript: Transcript, problem: PreparedProblem, rules: CheckRules) -> Iterator[_Test]:
    def test(expected: bytes) -> None:
        received = transcript.expect(protocol.VALUE, values.max_equal_bytes(expected))
        if not values.equal(received, expected, rules.float_tolerance):
            raise Failed("wrong_answer", "returned a wrong value")

    return (partial(test, expected) for expected in problem.expected)


def _judge(sandbox: Sandbox, problem: PreparedProblem, rules: CheckRules) -> AbstractContextManager[Check]:
    job = JudgeJob(
        problem.setup,
        problem.calls,
        problem.root,
        problem.node_classes,
        problem.borrowed,
        problem.reference_solution,
        rules.float_tolerance,
    )
    # The tests' own work should not decide a grade, but a cyclic list can keep them busy for ever.
    return sandbox.run(job, Limits(max(rules.cpu_seconds, JUDGE_CPU_SECONDS), max(rules.memory_mb, 1024)))


def _judged_tests(
    response: Check, answers: Transcript, judge: Check, problem: PreparedProblem
) -> Iterator[_Test]:
    verdicts = Transcript(judge)
    await_setup(verdicts)

    def test() -> None:
        failure = None  # a test may catch an exception, but it cannot overrule this
        while True:
            try:
                tag, payload = verdicts.expect_any(protocol.CALL + protocol.REPORT, MAX_CARRIED_BYTES)
            except Stopped as stop:
                raise Stopped(stop.outcome, f"could not judge the result: it {stop.detail}") from None
            if tag == protocol.REPORT:
                break
            response.write(payload)
            try:
                judge.write(answers.expect(protocol.VALUE, MAX_CARRIED_BYTES))
            except Failed as failed:
                failure = failure or failed
                judge.write(b"null")
        match json.loads(payload):
            case {"refused": str(why)}:
                raise ProblemError(why)
            case _ if failure:
                raise failure
            case {"raised": str(error)}:
                raise raised(_quote(error))
            case {"failed": str(error)}:
                raise Failed("wrong_answer", f"failed with {_quote(error)}")

    return iter([test] * problem.tests_total)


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
    result.definition = Definition(*facts["definition"]) if facts.get("definition") else None
    result.early = EarlyResult() if facts.get("early") else None


def _await_early(transcript: Transcript) -> EarlyResult:
    with suppress(Stopped, ValueError, RecursionError):
        match json.loads(transcript.expect(protocol.EARLY)):
            case [bool() | None as own_call_passes, bool() | None as accepts_stub]:
                return EarlyResult(own_call_passes, accepts_stub)
    raise _TryAlone


def await_setup(transcript: Transcript) -> None:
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
