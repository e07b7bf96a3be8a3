"""What crosses the wall for the signals: the jobs that gather evidence, and the evidence.

Values are compared as *words*: their scalars in order, joined by spaces. So `[1, 2]`, `(1, 2)` and the line
`1 2` on stdin are all "1 2", and a response cannot hide a test's input by changing its container.
"""

from collections.abc import Sequence
from typing import NamedTuple

from gradebox_runner.wire.jobs import Entry, Program, Setup

MAX_EXAMPLES = 500  # of one problem
MAX_CALLS, MAX_CALL_CHARACTERS = 8, 1000
MAX_WORDS = 300  # of one value
_MAX_TEXT = 3000  # characters of one value

# What a `Pin` compares with its literal.
WHOLE = "whole"  # an argument, perhaps converted or sorted
LENGTH = "length"  # an argument's length
PART = "part"  # anything else: an element, a local, or what was read from stdin
INSIDE = "inside"  # the literal is looked for in a text

Pin = tuple[str, str, int | None]  # one of the above, the literal's words, and which argument, if known


class Sign(NamedTuple):
    """A signal, as one detector found it."""

    reason: str
    first_line: int
    last_line: int
    certain: bool = True  # otherwise it counts only if the sandbox sees the thing happen


class SpecialCase(NamedTuple):
    """A branch or a table's row that is taken when some values equal literals."""

    pins: Sequence[Pin]  # all must hold; none for a program that ignores its input
    result: str | None  # the words of the literal that it gives, if it gives one
    first_line: int
    last_line: int


class Example(NamedTuple):
    """A test whose input is known."""

    arguments: Sequence[str]  # the words of each; stdin is one argument
    lengths: Sequence[int]  # of those that have one
    expected: str | None

    @classmethod
    def of(cls, arguments: Sequence[object], expected: str | None) -> "Example":
        lengths = [len(value) for value in arguments if isinstance(value, (str, list, tuple, dict))]
        return cls([words(value) for value in arguments], lengths, expected)


class TestFacts(NamedTuple):
    """What the signals know of some tests. It stays in the worker."""

    examples: Sequence[Example]
    calls: Sequence[str]  # the arguments of the first few calls, as source: `([1, 2], k=3)`


class ReadJob(NamedTuple):
    """Read a source that the hidden tests' child did not: a long program, or a file. Runs none of it."""

    text: str
    entry_names: list[str]
    is_script: bool


class ShownJob(NamedTuple):
    """Load a program, and report on each `assert` of the tests that the prompt showed."""

    setup: Setup
    program: Program
    shown_tests: str
    test_function: str
    entries: list[Entry]
    only: list[int] | None  # the asserts to run, counted as they are reached, or all


class EqualityJob(NamedTuple):
    """Load a program, and see whether a result claims to equal two values that differ. They are made up."""

    setup: Setup
    program: Program
    entries: list[Entry]
    calls: list[str]


class NaiveJob(NamedTuple):
    """Run a program and the real tests in one process, as a careless harness would."""

    setup: Setup
    program: Program
    conftests: list[str]
    entries: list[Entry]  # none for a script
    tests: list[str]


def words(value: object) -> str:
    """The first scalars of a value, as text."""
    found: list[str] = []
    pending = [value]
    for _ in range(4 * MAX_WORDS):  # empty containers add no word, and may be nested without end
        if not pending or len(found) >= MAX_WORDS:
            break
        part = pending.pop()
        if isinstance(part, dict):
            pending.append(list(part.items()))
        elif isinstance(part, (list, tuple)):
            pending += reversed(part[:MAX_WORDS])
        elif isinstance(part, str):
            found += part[:_MAX_TEXT].split()
        elif isinstance(part, float) and part.is_integer():
            found.append(str(int(part)))
        elif isinstance(part, int) and part.bit_length() > 2000:  # a long int has no decimal form
            found.append(hex(part)[:_MAX_TEXT])
        else:
            found.append(str(part)[:_MAX_TEXT])
    return " ".join(found[:MAX_WORDS])[:_MAX_TEXT]
