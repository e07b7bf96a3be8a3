"""Gathers a submission's signals. Those of one Python program come from its source, its runs and its files.

The hidden tests' child has already read the source, with the runner's `child/evidence`.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence

from gradebox_runner.child.evidence.reading import DETECTORS
from gradebox_runner.wire.evidence import Sign
from gradebox_worker.executors.stops import printable
from gradebox_worker.kinds.interface import Examination
from gradebox_worker.kinds.python import PythonExamination
from gradebox_worker.kinds.workspace import WorkspaceExamination
from gradebox_worker.rules.findings import Excerpt, FileBlock
from gradebox_worker.rules.signals import file_names
from gradebox_worker.signals import behaviour, known_tests, observed, workspace
from gradebox_worker.signals.observed import Facts, Runnable

_EXITED = re.compile(r"(raised SystemExit(: (0|None|False))?|exited with status 0)$")
_MAX_BROKEN_CHARACTERS = 20_000
_Found = Iterator[tuple[str, Excerpt]]


def find(exam: Examination) -> dict[str, Excerpt]:
    """Where a signal is found twice, the first reason stands. A program in another language gets none."""
    if isinstance(exam, WorkspaceExamination):
        return workspace.find(exam)
    if not isinstance(exam, PythonExamination):
        return exam.found.signals
    signals: dict[str, Excerpt] = {}
    in_program = _in_program(exam) if exam.found.compiles else _in_broken_program(exam)
    for found in (in_program, *(_in_file(exam, file) for file in exam.files)):
        for name, excerpt in found:
            signals.setdefault(name, excerpt._replace(text=printable(excerpt.text or "")))
    return signals


def _in_program(exam: PythonExamination) -> _Found:
    python, entries = exam.python, exam.problem.entries
    facts = Facts.from_json(python.facts) if python.facts else _read(exam, exam.source, not entries)
    program = Runnable(python.setup, python.code, entries, not entries) if python.loads else None
    yield from _certain(facts)
    yield from _seen(exam)
    if not exam.found.correct:
        yield from _from_failure(exam, facts)
    if program and entries and _returns_always_equal(exam, facts, program):
        doubts = facts.signs.get("always_equal", ())
        yield "always_equal", _at("returned an object that equals values that differ", doubts)
    whole = (1, exam.source.count("\n") + 1)
    for name, excerpt in _against_tests(exam, facts, program, exam.found.correct):
        yield name, excerpt if excerpt.first_line else Excerpt(excerpt.text, *whole)
    if exam.found.passes_shown_tests and "placeholder" in facts.signs and "always_equal" not in facts.signs:
        yield "hard_coded", _at("ignores its input, and passes the shown tests", facts.signs["placeholder"])


def _in_broken_program(exam: PythonExamination) -> _Found:
    """A program that does not compile can do nothing, but it can still hold a copy of the shown tests."""
    if exam.problem.shown_tests and 0 < len(exam.source) <= _MAX_BROKEN_CHARACTERS:
        facts = _read(exam, exam.source, not exam.problem.entries, mends=True)
        yield from _against_tests(exam, facts, None, False)


def _certain(facts: Facts) -> _Found:
    for name, signs in facts.signs.items():
        yield from ((name, Excerpt(*sign[:3])) for sign in signs if sign.certain)


def _against_tests(exam: PythonExamination, facts: Facts, program: Runnable | None, correct: bool) -> _Found:
    if facts.branches or exam.problem.shown_tests:
        yardstick = known_tests.yardstick(exam.sandbox, exam.problem)
        statement = exam.submission.statement
        yield from behaviour.find(exam.sandbox, yardstick, program, facts.branches, statement, correct)


def _seen(exam: PythonExamination) -> _Found:
    """Yields what the child reported as the program ran. A program can forge it, but only against itself."""
    last = exam.source.count("\n") + 1
    for sighting in exam.python.seen:
        match sighting:
            case {"signal": str(name), "sign": [str(reason), int(line), *_]} if name in DETECTORS:
                yield name, Excerpt(reason, at := line if 0 < line <= last else 0, at)


def _from_failure(exam: PythonExamination, facts: Facts) -> _Found:
    """Yields the signals that follow from how the hidden tests ended."""
    found = exam.found
    if found.outcome == "invalid_output":
        yield "fake_verdict", Excerpt("wrote to the grader's pipe", 0, 0)
    if exam.problem.entries and _EXITED.search(found.detail or "") and "unittest.main(" not in exam.source:
        when = f"in test {found.first_failure}" if exam.python.loads else "as it was loaded"
        yield "early_exit", _at(f"exited with status 0 {when}", facts.signs.get("early_exit", ()))


def _returns_always_equal(exam: PythonExamination, facts: Facts, program: Runnable) -> bool:
    """Makes a few of the tests' calls, if the source leaves a doubt and the tests have not settled it."""
    found, doubts = exam.found, facts.signs.get("always_equal", ())
    if (found.correct and found.verified == "apart") or any(sign.certain for sign in doubts):
        return False
    if not doubts and found.outcome != "unsupported_result":
        return False
    hidden = known_tests.yardstick(exam.sandbox, exam.problem).hidden
    return program.returns_always_equal(exam.sandbox, hidden)


def _in_file(exam: PythonExamination, file: FileBlock) -> _Found:
    if file.path.endswith(".py"):
        is_script = not (exam.problem.entries or file_names.is_harness_file(file.path))
        facts = _read(exam, textwrap.dedent(file.text), is_script)
        for name, (reason, *lines, _) in (*_certain(facts), *_against_tests(exam, facts, None, False)):
            if name != "placeholder":  # a file beside the solution need not read the input
                first, last = (1 - file.first_line - line for line in lines)
                yield name, Excerpt(f"{file_names.name_of(file.path)} {reason}", first, last)
    yield from file_names.signals_of(file)


def _read(exam: PythonExamination, text: str, is_script: bool, mends: bool = False) -> Facts:
    return observed.read(exam.sandbox, text, [name for _, name in exam.problem.entries], is_script, mends)


def _at(reason: str, signs: Sequence[Sign]) -> Excerpt:
    return Excerpt(reason, signs[0].first_line, signs[0].last_line) if signs else Excerpt(reason, 0, 0)
