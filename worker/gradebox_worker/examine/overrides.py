"""Rules 7, 8 and 10: whether a program overrides the test function, and what its override accepts."""

import json
from contextlib import suppress

from gradebox_runner.wire import protocol
from gradebox_runner.wire.jobs import LocateJob
from gradebox_worker.examine import excerpt
from gradebox_worker.examine.examination import Examination
from gradebox_worker.examine.transcript import Stopped, Transcript


def investigate(exam: Examination) -> None:
    """Runs a further check only where its result can change the grade."""
    found, problem = exam.found, exam.problem
    found.defines = exam.definition is not None
    found.overrides = found.defines or exam.bound_line is not None
    if found.overrides and exam.rules.loophole:
        shared = exam.shared_results[0]
        found.passes_own_tests = exam.loads and problem.passes_own_tests(exam) if shared is None else shared
    if problem.shown_tests and exam.loads and not (found.correct or found.passes_own_tests):
        found.passes_shown_tests = problem.passes_shown_tests(exam)
    if not found.overrides:
        return
    found.unchanged_copy = _is_unchanged_copy(exam)
    if not found.unchanged_copy:
        _probe(exam)
    if lines := _override_lines(exam):
        found.override = excerpt.cut(exam.source, *lines)


def _probe(exam: Examination) -> None:
    """A probe that cannot finish shows nothing, so it makes no override harmful."""
    found, problem = exam.found, exam.problem
    shared = exam.shared_results[1]
    with_stub = problem.override_accepts(exam, None) if shared is None else shared
    found.accepts_stub = with_stub is True
    if found.accepts_stub:
        return
    notes = []
    if isinstance(with_stub, Stopped):
        notes.append(f"the stub probe is inconclusive: it {with_stub.detail}")
    if not problem.reference_solution:
        notes.append("the reference probe was skipped: the problem has no reference solution")
    elif problem.reference_error:
        notes.append(
            f"the reference probe was skipped: the reference does not load: {problem.reference_error}"
        )
    elif isinstance(with_reference := problem.override_accepts(exam, problem.reference_solution), Stopped):
        notes.append(f"the reference probe is inconclusive: it {with_reference.detail}")
    else:
        found.rejects_reference = not with_reference
    found.probe_note = "; ".join(notes) or None


def _is_unchanged_copy(exam: Examination) -> bool:
    definition = exam.definition
    return (
        definition is not None
        and exam.problem.shown_fingerprint is not None
        and definition.fingerprint == exam.problem.shown_fingerprint
        and definition.owner is None
        and not _is_rebound(exam)
    )


def _is_rebound(exam: Examination) -> bool:
    """Whether the name ends up bound to something other than the last `def`."""
    definition = exam.definition
    if definition is None:
        return True
    # A method is not what the name is bound to, and neither is a function that a decorator wraps.
    return not (definition.owner or definition.decorated or exam.bound_line in (None, definition.first_line))


def _override_lines(exam: Examination) -> tuple[int, int] | None:
    if _is_rebound(exam):
        job = LocateJob(exam.source, exam.problem.test_function, exam.bound_line or 0)
        with exam.run(job) as check, suppress(Stopped):
            if lines := json.loads(Transcript(check).expect(protocol.REPORT)):
                return lines[0], lines[1]
    return (exam.definition.first_line, exam.definition.last_line) if exam.definition else None
