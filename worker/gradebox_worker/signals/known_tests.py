"""What the signals know of the tests of a problem that is answered by one program, whatever its kind.

It is worked out when a program first needs it, and kept for as long as the slot keeps the problem.
"""

import marshal
from collections.abc import Iterator
from contextlib import suppress
from weakref import WeakKeyDictionary

from gradebox_runner.wire.evidence import MAIN_ENTRY, MAX_EXAMPLES, Example, ExamplesJob, words
from gradebox_worker.kinds import calls
from gradebox_worker.kinds.python import ProgramProblem
from gradebox_worker.kinds.stdin import EncodedCase, StdinProblem
from gradebox_worker.sandboxes import Sandbox
from gradebox_worker.signals import observed
from gradebox_worker.signals.behaviour import Yardstick

_MAX_CASE_BYTES = 20_000  # a longer input is not pasted into a program
_YARDSTICKS: WeakKeyDictionary[ProgramProblem, Yardstick] = WeakKeyDictionary()


def yardstick(sandbox: Sandbox, problem: ProgramProblem) -> Yardstick:
    if problem not in _YARDSTICKS:
        names = [name for _, name in problem.entries]
        reference, constants = None, []
        if problem.reference_solution and not problem.reference_error:
            source = problem.reference_solution
            reference = observed.Runnable((problem.setup, True), source, problem.entries, not names)
            constants = problem.reference_constants
        if isinstance(problem, StdinProblem):
            shown = _of_cases(problem.shown_cases)
        else:
            job = ExamplesJob([problem.shown_tests or ""], names, True)
            shown = observed.examples(sandbox, job) if problem.shown_tests else []
        _YARDSTICKS[problem] = Yardstick(shown, _hidden(problem), reference, constants)
    return _YARDSTICKS[problem]


def as_code(problem: ProgramProblem) -> list[str]:
    """Returns the hidden tests for the naive harness, in which `candidate` is the entry point."""
    if isinstance(problem, calls.CallsProblem):
        test = "import json, marshal\nassert candidate(*marshal.loads({!r})) == json.loads({!r})"
        return list(map(test.format, problem.arguments, problem.expected))
    # A script is already known to be wrong, so a harness that gets as far as its output would fail it.
    return problem.test_code or ["assert False"]


def _hidden(problem: ProgramProblem) -> list[Example]:
    if isinstance(problem, StdinProblem):
        return _of_cases(problem.cases)
    if isinstance(problem, calls.CallsProblem):
        return list(_of_calls(problem))
    return list(map(Example._make, problem.test_facts or []))


def _of_calls(problem: calls.CallsProblem) -> Iterator[Example]:
    for given, expected in zip(problem.arguments[:MAX_EXAMPLES], problem.expected, strict=False):
        if len(given) < _MAX_CASE_BYTES:
            arguments, text = marshal.loads(given), None
            with suppress(ValueError):  # an integer too long to write
                text = f"{MAIN_ENTRY}({', '.join(map(repr, arguments))})"
            yield Example.of(arguments, words(calls.parse(expected)), text)


def _of_cases(cases: list[EncodedCase]) -> list[Example]:
    texts = (
        [part[:_MAX_CASE_BYTES].decode(errors="replace") for part in case] for case in cases[:MAX_EXAMPLES]
    )
    return [Example.of([given], words(expected), given)._replace(lengths=[]) for given, expected in texts]
