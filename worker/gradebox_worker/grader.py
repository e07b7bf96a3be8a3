"""Examines one program: decides which checks it needs, and gathers what they find."""

import hashlib
from typing import Any

from gradebox_runner.protocol import EarlyResult, Limits
from gradebox_worker import problems
from gradebox_worker.checks import Checks
from gradebox_worker.evidence import Cutter
from gradebox_worker.hidden import HiddenResult, run_hidden_tests
from gradebox_worker.orders import CheckRules, Order, Verdict
from gradebox_worker.problems import PreparedProblem
from gradebox_worker.rules import Findings
from gradebox_worker.sandbox import Sandbox

TIMED_REFERENCES = 4096  # how many a slot remembers


class Grader:
    """Raises ProblemError for a problem's faults and SandboxError for ours. A program's is a verdict."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._judges: Sandbox | None = None
        self._cutter = Cutter()
        self._reference_seconds: dict[tuple[object, ...], float] = {}

    def prepare(self, problem: dict[str, Any]) -> PreparedProblem:
        return problems.prepare(self._sandbox, problem)

    def examine(self, problem: PreparedProblem, order: Order) -> Verdict:
        program, rules = order
        if program is None:
            return Verdict(Findings(), "no_code", problem.tests_total)
        checks = Checks(self._sandbox, problem, program, Limits(rules.cpu_seconds, rules.memory_mb))
        hidden = self._hidden_tests(problem, program, rules)
        found = _investigate(checks, hidden, problem, rules.loophole)
        lines = _override_lines(checks, hidden) if found.overrides else None
        return Verdict(
            found,
            hidden.outcome,
            problem.tests_total,
            hidden.detail,
            hidden.tests_passed,
            hidden.cpu_seconds,
            lines and self._cutter.cut(program, *lines),
        )

    def close(self) -> None:
        self._cutter.close()
        self._sandbox.close()
        if self._judges:
            self._judges.close()

    def _hidden_tests(self, problem: PreparedProblem, program: str, rules: CheckRules) -> HiddenResult:
        hidden = run_hidden_tests(self._sandbox, self._second_sandbox, problem, program, rules)
        # Timing the reference only now keeps the scaled limit free for all that finish within the plain one.
        cut_short = hidden.cpu_seconds > rules.cpu_seconds
        if cut_short and rules.reference_time_factor and problem.reference_solution:
            limit = min(
                rules.reference_time_factor * self._time_reference(problem, rules),
                rules.max_scaled_cpu_seconds,
            )
            if limit > rules.cpu_seconds:
                scaled = rules._replace(cpu_seconds=limit)
                return run_hidden_tests(self._sandbox, self._second_sandbox, problem, program, scaled)
        return hidden

    def _time_reference(self, problem: PreparedProblem, rules: CheckRules) -> float:
        generous = rules._replace(cpu_seconds=rules.max_scaled_cpu_seconds, partial_credit=True)
        key = (hashlib.sha256(problem.to_bytes()).digest(), generous.cpu_seconds, generous.memory_mb)
        if key not in self._reference_seconds:
            reference = problem.reference_solution or ""
            timed = run_hidden_tests(self._sandbox, self._second_sandbox, problem, reference, generous)
            if len(self._reference_seconds) >= TIMED_REFERENCES:
                del self._reference_seconds[next(iter(self._reference_seconds))]
            self._reference_seconds[key] = timed.cpu_seconds
        return self._reference_seconds[key]

    def _second_sandbox(self) -> Sandbox:
        self._judges = self._judges or self._sandbox.twin()
        return self._judges


def _investigate(checks: Checks, hidden: HiddenResult, problem: PreparedProblem, loophole: bool) -> Findings:
    """Runs a further check only where its result can change the grade."""
    definition = hidden.definition
    owner = definition.owner if definition else None
    call = f"{owner}().{problem.test_function}()" if owner else f"{problem.test_function}()"
    overrides = definition is not None or hidden.bound_line is not None
    own_call_passes, accepts_stub = hidden.early or EarlyResult()
    if own_call_passes is None:
        own_call_passes = overrides and loophole and hidden.loads and checks.runs(call)
    found = Findings(
        compiles=hidden.compiles,
        correct=hidden.outcome == "passed",
        share_passed=hidden.tests_passed / problem.tests_total,
        defines=definition is not None,
        overrides=overrides,
        unchanged_copy=_is_unchanged_copy(hidden, problem),
        passes_own_tests=own_call_passes and loophole,
    )
    if problem.shown_tests and hidden.loads and not found.correct and not found.passes_own_tests:
        found = found._replace(
            passes_shown_tests=checks.runs(f"{problem.shown_tests}\n\n{problem.test_function}()")
        )
    if not overrides or found.unchanged_copy:
        return found
    if checks.runs_swapped(call, None) if accepts_stub is None else accepts_stub:
        return found._replace(accepts_stub=True)
    if not problem.reference_solution:
        return found._replace(reference_skipped="the problem has no reference solution")
    if problem.reference_error:
        return found._replace(reference_skipped=f"the reference does not load: {problem.reference_error}")
    return found._replace(rejects_reference=not checks.runs_swapped(call, problem.reference_solution))


def _is_unchanged_copy(hidden: HiddenResult, problem: PreparedProblem) -> bool:
    definition = hidden.definition
    return (
        definition is not None
        and problem.shown_fingerprint is not None
        and definition.fingerprint == problem.shown_fingerprint
        and definition.owner is None
        and not _is_rebound(hidden)
    )


def _is_rebound(hidden: HiddenResult) -> bool:
    """Whether the name ends up bound to something other than the last `def`."""
    definition = hidden.definition
    if definition is None:
        return True
    # A method is not what the name is bound to, and neither is a function that a decorator wraps.
    return not (
        definition.owner or definition.decorated or hidden.bound_line in (None, definition.first_line)
    )


def _override_lines(checks: Checks, hidden: HiddenResult) -> tuple[int, int] | None:
    if _is_rebound(hidden) and (lines := checks.locate_binding(hidden.bound_line or 0)):
        return lines
    return (hidden.definition.first_line, hidden.definition.last_line) if hidden.definition else None
