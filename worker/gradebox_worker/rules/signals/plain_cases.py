"""Tells hard-coding from base cases and honest tables, among the cases whose key is a word or a small number.

Such a case looks the same either way: `if n == 5: return 68`. What differs is its company. A hard-coder's
cases stop where the tests stop, and an honest program's go on to the end of a small domain, or begin at 1.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import count, takewhile

from gradebox_worker.rules.signals.matching import ENOUGH_ALONE, TINY, Match, Test, weight

ENOUGH_IN_PAIRS = 3  # the weight of each of two cases that give the same result
_VERDICTS = frozenset({"true", "false", "yes", "no"})


class PlainCases:
    def __init__(self, matches: list[Match], tests: Sequence[Test], is_script: bool) -> None:
        """`matches` are all of the program's cases, whether or not they meet a test."""
        self._rows = [match for match in matches if match.is_plain]
        self._tests = tests
        self._is_script = is_script

    def serve_every_test(self) -> bool:
        """Whether these cases and one default are enough for the tests, so that the domain is that small."""
        covered = {number for row in self._rows if row.case.result is not None for number in row.tests}
        return len({test.expected for n, test in enumerate(self._tests) if n not in covered} - {None}) <= 1

    def hard_coded(self, suspects: list[Match], correct: bool) -> list[Match]:
        """Those of the suspects that are enough, together or alone."""
        base = self._base_cases(correct)
        found = [match for match in suspects if match.answers and match.key not in base]
        following = set(filter(self._follows_tests, {match.subjects for match in found}))
        found = [match for match in found if match.subjects in following and self._is_on_input(match)]
        sure = [match for match in found if not match.by_chance]
        if _are_enough_together(found, 3) or _are_enough_together(sure, 2):
            return found
        results = Counter(match.case.result for match in found)
        return [match for match in sure if self._is_enough_alone(match, results[match.case.result] == 1)]

    def _base_cases(self, correct: bool) -> set[str]:
        """The numbers from 2 on that have no gap, unless there are several that only follow the tests."""
        run = list(takewhile({row.key for row in self._rows}.__contains__, map(str, count(2))))
        # Hidden tests often hold every small number, so they count only against a wrong solution.
        tested = {row.key for row in self._rows if (self._is_shown(row) if correct else row.tests)}
        follows_tests = len(run) >= 3 and tested.issuperset(run[1:]) and not self.serve_every_test()
        return set(run[:1] if follows_tests else run)

    def _follows_tests(self, subjects: object) -> bool:
        """Whether half of the cases on these subjects meet a test."""
        rows = [row for row in self._rows if row.subjects == subjects and row.case.result is not None]
        keys = {row.key for row in rows} - TINY
        return 2 * len(keys.intersection(row.key for row in rows if row.tests)) >= len(keys)

    def _is_on_input(self, match: Match) -> bool:
        if not self._is_script:
            return match.is_direct
        # On stdin, a word among others is usually a keyword of the task.
        return not _has_letters(match.key) or (len(match.case.pins) == 1 and self._is_whole_input(match))

    def _is_enough_alone(self, match: Match, has_own_result: bool) -> bool:
        heavy, result = weight(match.key), match.case.result or ""
        if self._is_script:
            return heavy > ENOUGH_ALONE
        if heavy >= ENOUGH_ALONE or not has_own_result:
            return heavy >= ENOUGH_ALONE
        # A number or a list that had to be worked out adds weight. A word does not.
        worked_out = not _has_letters(result) or len(result.split()) > 2
        if worked_out and heavy + weight(result) > ENOUGH_ALONE:
            return True
        unusual = not {*TINY, "3"}.issuperset(match.key.split())
        return worked_out and unusual and self._is_shown(match) and self._is_whole_input(match)

    def _is_shown(self, match: Match) -> bool:
        return any(self._tests[number].shown for number in match.tests)

    def _is_whole_input(self, match: Match) -> bool:
        return sorted(match.key.split()) == sorted(" ".join(self._tests[match.tests[0]].arguments).split())


def only_sort_words(matches: list[Match]) -> bool:
    """Whether the cases only give yes or no for some words. Then one default may serve the tests by luck."""
    return all(_has_letters(m.key) and (m.case.result or "").lower() in _VERDICTS for m in matches)


def _are_enough_together(matches: list[Match], needed: int) -> bool:
    if len({match.tests[0] for match in matches}) < needed:
        return False
    telling = [match.key for match in matches if not TINY.issuperset(match.key.split())]
    if len({match.case.result for match in matches}) > 1:
        return bool(telling)
    return len({key for key in telling if weight(key) >= ENOUGH_IN_PAIRS}) > 1


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))
