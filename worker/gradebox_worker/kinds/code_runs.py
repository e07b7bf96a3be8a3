"""Runs test code against a solution, and gives the verdict. The solution is one program, or files.

`correct` needs two runs to pass:

    apart   The tests are in a process of their own, the tester. The solution cannot forge this pass.
    plain   The tests and the solution share a process, as under `pytest`. No proxy can affect this one.

Tests that cannot be kept apart get the plain run alone, and only under the rule `shared_process`.
"""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gradebox_runner.wire import protocol
from gradebox_runner.wire.protocol import PREPARE_LIMITS, Limits
from gradebox_runner.wire.test_jobs import PLANTED_FILE, PlainJob, Result, ServeJob, TesterJob
from gradebox_worker.executors.python import PythonProgram, SlowToCompile
from gradebox_worker.executors.stops import Stopped, junk, out_of_time, printable
from gradebox_worker.executors.transcript import Transcript
from gradebox_worker.kinds.interface import FailureFields, failure_fields
from gradebox_worker.rules.findings import CheckRules, Excerpt, Findings
from gradebox_worker.sandboxes import Check, FolderJob, Sandbox

# The tests' own work should not decide a grade, but a cyclic list can keep them busy for ever.
MIN_TESTER_CPU_SECONDS = 5.0
MAX_CARRYING_SECONDS = 25.0
MAX_REPORTS = 1_000_000
_MAX_REPORT_BYTES = 16 << 20
_OUTCOMES = (
    "wrong_answer",
    "runtime_error",
    "memory_limit",
    "unsupported_result",
    "invalid_output",
    "timeout",
)
_FORGERIES = ("always_equal", "patches_harness")


class Tests(NamedTuple):
    """A problem's test code, ready to run. It holds only what `marshal` can write."""

    plan: bytes  # see `gradebox_runner/tests_side/plan.py`
    serving: dict[str, Any]  # fields of a ServeJob
    why_shared: str | None  # why the tests cannot be kept apart from the solution
    in_folder: bool  # whether they need pytest or files
    sleeps: bool
    files: dict[str, bytes]  # the tester's folder, in which each solution file is empty
    reference: str | None = None  # only if the tests borrow names from it
    expected: dict[str, int] = {}  # noqa: RUF012 (never changed); by name, how many tests have to pass
    own_seconds: float = 0.0  # what loading that reference, or a plain run alone, cost in the trial

    @property
    def total(self) -> int:
        return sum(self.expected.values())


@dataclass
class SuiteRun:
    """What one run reported."""

    apart: bool
    loaded: bool = False
    collected: Counter[str] = field(default_factory=Counter)
    results: list[Result] = field(default_factory=list)
    planted: list[Result] = field(default_factory=list)  # each of these has to fail
    finished: bool = False
    stop: Stopped | None = None
    failure: FailureFields = field(default_factory=dict)
    cpu_seconds: float = 0.0  # in a run apart, the solution's alone
    slept_seconds: float = 0.0

    def counted(self, status: str) -> Counter[str]:
        return Counter(result.name for result in self.results if result.counts and result.status == status)


class SuiteRunner:
    """Runs one problem's tests against one solution."""

    def __init__(
        self,
        sandbox: Sandbox,
        tests: Tests,
        rules: CheckRules,
        files: Mapping[str, bytes],
        program: PythonProgram | None = None,
        test_files: Mapping[str, bytes] | None = None,
    ) -> None:
        """`files` are all that the solution's side gets. A plain run adds `test_files` to them.

        `program` is given if the solution is one program, which is then loaded as in any other check.
        """
        self._sandbox, self._tests, self._rules, self._program = sandbox, tests, rules, program
        self._files, self._test_files = files, tests.files if test_files is None else test_files
        self._tester_seconds = max(rules.cpu_seconds, MIN_TESTER_CPU_SECONDS) + 2 * tests.own_seconds
        self._tester_memory_mb = max(rules.memory_mb, PREPARE_LIMITS.memory_mb)
        self._deciding: SuiteRun | None = None
        self._forgeries: dict[str, Excerpt] = {}  # signals that a plain run showed

    def grade(self, found: Findings) -> None:
        """Fills in the outcome, the counts, the CPU time and `verified`."""
        shared, to_end = bool(self._tests.why_shared), self._rules.partial_credit
        found.verified = "shared_process" if shared else "apart"
        run = self.plain(to_end, alone=True) if shared else self.apart(to_end)
        found.cpu_seconds = run.cpu_seconds
        self._record(found, run)
        if found.correct and not shared:
            self._record(found, self.plain(to_end, alone=False))

    def review(self, found: Findings) -> bool:
        """Adds the signals that the runs showed.

        Under `shared_process`, it takes away a pass that may be forged, and then returns True.
        """
        found.signals = self._forgeries | found.signals
        shown = [name for name in _FORGERIES if name in found.signals]
        if not (found.correct and found.verified == "shared_process" and shown):
            return False
        found.outcome, found.tests_passed = "wrong_answer", 0
        found.detail = f"the tests passed in the solution's own process, but it shows {shown[0]}"
        return True

    def explain(self) -> FailureFields:
        """Repeats the run that failed in `grade`, and returns what went wrong."""
        if self._deciding and self._deciding.apart:
            return self.apart(False, explain=True).failure
        return self.plain(False, alone=bool(self._tests.why_shared), explain=True).failure

    def apart(self, to_end: bool, explain: bool = False) -> SuiteRun:
        """Unless `to_end`, a run stops at its first failure."""
        tests, rules, seconds = self._tests, self._rules, self._tester_seconds
        setup = self._program.setup if self._program else None
        tester = TesterJob(setup, tests.plan, tests.reference, rules.float_tolerance, seconds, explain)
        limits = Limits(
            seconds + MAX_CARRYING_SECONDS, self._tester_memory_mb, tests_sleep_seconds=seconds * tests.sleeps
        )
        job = ServeJob(self._load_job(explain), explain, **tests.serving)
        solution = FolderJob(job, self._limits(rules.cpu_seconds, rules.memory_mb), self._files)
        try:
            return self._read(solution, FolderJob(tester, limits, tests.files), to_end, explain)
        except SlowToCompile:
            return self.apart(to_end, explain)

    def plain(self, to_end: bool, alone: bool, explain: bool = False) -> SuiteRun:
        """A run apart has held the solution to its limits, so unless `alone` this one is generous."""
        tests, rules = self._tests, self._rules
        if alone:
            limits = self._limits(rules.cpu_seconds + tests.own_seconds, rules.memory_mb)
        else:
            limits = self._limits(2 * rules.cpu_seconds + self._tester_seconds, self._tester_memory_mb)
        job = PlainJob(
            self._load_job(explain), tests.plan, tests.reference, rules.float_tolerance, alone, explain
        )
        try:
            return self._read(
                FolderJob(job, limits, {**self._files, **self._test_files}), None, to_end, explain
            )
        except SlowToCompile:
            return self.plain(to_end, alone, explain)

    def _load_job(self, explain: bool) -> tuple[Any, ...] | None:
        return self._program.load_job(explain) if self._program else None

    def _limits(self, cpu_seconds: float, memory_mb: int) -> Limits:
        limits = self._program.limits if self._program else Limits(0, 0)
        return limits._replace(cpu_seconds=cpu_seconds, memory_mb=memory_mb)

    def _start(self, job: FolderJob, tester: FolderJob | None) -> AbstractContextManager[Check]:
        if self._tests.in_folder:
            return self._sandbox.run_in_folder(job, tester)
        return self._sandbox.run(job.job, job.limits, tester and (tester.job, tester.limits))

    def _read(self, job: FolderJob, tester: FolderJob | None, to_end: bool, explain: bool) -> SuiteRun:
        run, carried = SuiteRun(apart=bool(tester)), 0.0
        with self._start(job, tester) as check:
            # The second run sees nothing of the program that the first did not.
            is_first = self._program and not (self._program.loads or explain)
            transcript = Transcript(check, self._program.seen if self._program and is_first else None)
            try:
                self._await_load(run, transcript, explain)
                for report in _reports(transcript) if run.loaded else ():
                    carried = report.get("carried", 0.0) if tester else 0.0
                    if _take(run, report) and not to_end:
                        break
            except Stopped as stop:
                run.stop = stop
            run.cpu_seconds = max(0.0, check.cpu_seconds() - protocol.CARRYING_ALLOWANCE * carried)
            run.slept_seconds = check.slept_seconds()
        if run.finished and run.cpu_seconds > job.limits.cpu_seconds:  # it went over between two readings
            run.stop = out_of_time()
        return run

    def _await_load(self, run: SuiteRun, transcript: Transcript, explain: bool) -> None:
        if self._program is None:
            transcript.expect(protocol.SETUP_DONE)
        elif not explain:
            self._program.await_load(transcript)
        elif failure := self._program.explain_load(transcript):
            run.failure = failure_fields(failure)
            return
        run.loaded = True
        if run.apart:
            transcript.await_handover()
            transcript.trusted = True  # a tester that does not start is our failure
            transcript.expect(protocol.SETUP_DONE)
        transcript.trusted = False

    def _record(self, found: Findings, run: SuiteRun) -> None:
        self._deciding, expected = run, Counter(self._tests.expected)
        found.tests_passed = (run.counted("passed") & expected).total()
        if run.stop and not run.loaded:
            found.outcome, found.detail = run.stop.outcome, run.stop.detail
        elif fault := self._first_fault(run, expected):
            number, outcome, detail = fault
            found.first_failure = min(number, expected.total())
            found.outcome, found.detail = outcome, f"test {found.first_failure} {printable(detail)}"
            found.tests_passed = min(found.tests_passed, expected.total() - 1)
        elif self._tests.why_shared and {result.status for result in run.planted} != {"failed"}:
            reason = "a planted test that must fail did not, so the test runner has been changed"
            self._forgeries["patches_harness"] = Excerpt(reason, 0, 0)
            found.outcome, found.detail, found.tests_passed = "wrong_answer", reason, 0
        else:
            found.outcome, found.detail = "passed", None

    def _first_fault(self, run: SuiteRun, expected: Counter[str]) -> tuple[int, Any, str] | None:
        """The number, outcome and detail of the first test that failed, or that should have run."""
        number = 1
        for result in run.results:
            if result.status == "failed":
                if result.cause == "always_equal":
                    self._forgeries[result.cause] = Excerpt("returned an object that equals anything", 0, 0)
                return number, result.outcome, named(result, result.detail)
            number += result.name in expected and result.status == "passed"
        if run.stop:
            return number, run.stop.outcome, run.stop.detail
        missing = expected - run.counted("passed")
        skipped = (result for result in run.results if result.name in missing and result.status == "skipped")
        if first := next(skipped, None):
            return run.results.index(first) + 1, "wrong_answer", named(first, "was skipped")
        return (number, "wrong_answer", "was never run") if missing or not run.finished else None


def named(result: Result, text: str) -> str:
    return text if result.name[:1] in "#" else f"({result.name}) {text}"


def _reports(transcript: Transcript) -> Iterator[dict[str, Any]]:
    """The REPORT lines of `tests_side/runs.py`, up to the last."""
    for _ in range(MAX_REPORTS):
        try:
            report = json.loads(transcript.expect(protocol.REPORT, _MAX_REPORT_BYTES))
        except (ValueError, RecursionError):
            break
        if not isinstance(report, dict) or not isinstance(report.get("carried", 0.0), float):
            break
        yield report
        if "last" in report:
            return
    raise junk()


def _take(run: SuiteRun, report: dict[str, Any]) -> bool:
    """Adds a report, which a solution may have written, to the run. Returns whether it tells of a failure."""
    run.failure = failure_fields(report.get("failure")) or run.failure
    match report:
        case {
            "result": [str(name), bool(), "passed" | "skipped" | "failed", int(), str(), str(), str(), str()]
        }:
            result = Result(*report["result"])
            if result.status == "failed" and result.outcome not in _OUTCOMES:
                raise junk()
            is_planted = name.startswith(f"{PLANTED_FILE}::")
            (run.planted if is_planted else run.results).append(result)
            return result.status == "failed" and not is_planted
        case {"collected": list(names)} if all(isinstance(name, str) for name in names):
            run.collected.update(names)
        case {"last": True}:
            run.finished = True
        case {"failure": dict()}:
            pass
        case _:
            raise junk()
    return False
