"""Finds the tests that take each of a program's special cases.

Every value is in words: its scalars in order, joined by spaces. The runner's `wire/evidence.py` makes them.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

ENOUGH_ALONE = 4  # the weight of one case that gives a test's expected value
TINY = frozenset({"0", "1", "-1", "2", "True", "False", "None"})
_NUMBER = re.compile(r"-?\d+")
_PLAIN_WORD = re.compile(r"-?\d{1,4}|[^\W\d]{1,30}|.")

Pin = tuple[str, str, int | None]  # what is compared, the literal's words, and the argument's position


class Case(NamedTuple):
    """A branch or a table's row: the runner's `SpecialCase`."""

    pins: Sequence[Pin]
    result: str | None
    first_line: int
    last_line: int


class Test(NamedTuple):
    """A test whose input is known: the runner's `Example`."""

    arguments: Sequence[str]
    lengths: Sequence[int]
    expected: str | None
    shown: bool = False  # whether the prompt showed it


class Match(NamedTuple):
    case: Case
    key: str  # the words of the pins that the tests' input bears out
    tests: list[int]  # those that take this case and get their expected value, or else all that take it
    answers: bool  # whether it gives them their expected value
    by_chance: bool  # whether that may be chance: it is short, and wrong for others that take it

    @property
    def is_plain(self) -> bool:
        """Whether the key is a word or two, or a small number or two, as in an honest table."""
        return _is_plain(self.key)

    @property
    def is_direct(self) -> bool:
        """Whether an argument or its length is compared, and not only something that may come from it."""
        return any(role in ("whole", "length") for role, _, _ in self.case.pins)

    @property
    def subjects(self) -> tuple[tuple[str, int | None], ...]:
        """Equal for the rows of one table."""
        return tuple((role, position) for role, _, position in self.case.pins)


def weight(text: str) -> int:
    """Roughly the number of characters that someone had to copy."""
    return sum(
        1 if word in TINY else 1 + len(word.lstrip("-")) if _NUMBER.fullmatch(word) else min(len(word), 8)
        for word in text.split()
    )


def match_all(cases: Sequence[Case], tests: Sequence[Test], is_script: bool) -> list[Match]:
    inputs = [f" {' '.join(test.arguments)} " for test in tests] if cases else []
    return [_match(case, tests, inputs, is_script) for case in cases]


def _match(case: Case, tests: Sequence[Test], inputs: list[str], is_script: bool) -> Match:
    taken, held = list(range(len(tests))), []
    for pin in sorted(dict.fromkeys(case.pins), key=lambda pin: pin[0] == "part"):
        # A local, such as a sum, need not be in the input. It adds weight only if it is.
        optional = pin[0] == "part" and pin[2] is None and not is_script
        if optional and pin[1] in TINY:
            continue
        narrower = [number for number in taken if _holds(pin, tests[number], inputs[number])]
        if narrower or not optional:
            taken = narrower
            held.append(pin[1])
    key = " ".join(held)
    if not held:
        return Match(case, key, [], False, False)
    answered = [number for number in taken if _gives(case.result, tests[number].expected, key, is_script)]
    # A shown test may contradict a hidden one with the same input.
    others = {inputs[number] for number in taken if tests[number].expected is not None}
    others -= {inputs[number] for number in answered}
    by_chance = bool(others) and _is_plain(key) and weight(case.result or "") < 3 and weight(key) < 5
    return Match(case, key, answered or taken, bool(answered), by_chance)


def _holds(pin: Pin, test: Test, whole_input: str) -> bool:
    role, words, position = pin
    if role == "inside":
        return words in whole_input
    if " " in words:
        return f" {words} " in whole_input or any(_is_reordered(words, other) for other in test.arguments)
    if role == "whole" and position is not None:
        return words.lower() in map(str.lower, test.arguments[position : position + 1])
    return words in map(str, test.lengths) or (role != "length" and f" {words} " in whole_input)


def _is_reordered(one: str, other: str) -> bool:
    return len(one) == len(other) and sorted(one.split()) == sorted(other.split())


def _gives(result: str | None, expected: str | None, key: str, is_script: bool) -> bool:
    if result is None or expected is None:
        return False
    # One stdin often holds many queries, so a program may answer only a part of it.
    return result == expected or (is_script and len(key.split()) > 2 and f" {result} " in f" {expected} ")


def _is_plain(key: str) -> bool:
    words = key.split()
    return len(words) <= 2 and all(map(_PLAIN_WORD.fullmatch, words))
