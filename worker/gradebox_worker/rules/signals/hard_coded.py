"""Decides whether a program's special cases are a problem's tests, or honest base cases and tables.

A case counts by how unlikely it is to meet a test by chance, which `weight` estimates: `[4, 7, 12]` is enough
alone, `7` needs company, and `1` is nothing.
"""

import re
from collections.abc import Sequence

from gradebox_worker.rules.findings import Excerpt
from gradebox_worker.rules.signals.matching import ENOUGH_ALONE, TINY, Case, Match, Test, match_all, weight
from gradebox_worker.rules.signals.plain_cases import PlainCases, only_sort_words

ENOUGH_IF_VAGUE = 6  # the weight of a case that gives something else, or whose subject may not be the input
_COUNTING = ("0 1 2 3 4 5", "1 2 3 4 5 6")  # as in a test for a permutation
_LITERAL = re.compile(r""""([^"\n]*)"|'([^'\n]*)'|\b(\d+)\b""")


def find(
    cases: Sequence[Case], tests: Sequence[Test], reference: str, correct: bool, is_script: bool
) -> Excerpt | None:
    """`reference` is the text of the reference solution, which shows what the task itself spells out."""
    matches = match_all([case for case in cases if case.pins], tests, is_script)
    met = [match for match in matches if match.tests and weight(match.key) > 1]
    met = [match for match in met if not _is_in_reference(match, reference)]
    found = [match for match in met if not match.is_plain and _is_enough(match)]
    plain, suspects = PlainCases(matches, tests, is_script), [match for match in met if match.is_plain]
    # If a task's domain is a few words, its reference has to name them, and they are no longer suspects.
    small_domain = correct and plain.serve_every_test() and not (reference and only_sort_words(suspects))
    if found or not small_domain:
        found += plain.hard_coded(suspects, correct)
    if not found:
        return _constant_answer([case for case in cases if not case.pins], tests)
    inputs = len({match.tests[0] for match in found})
    reason = "special-cases a test's input" if inputs == 1 else f"special-cases the inputs of {inputs} tests"
    return _excerpt(reason, [match.case for match in found])


def _is_enough(match: Match) -> bool:
    heavy = weight(match.key)
    if match.answers:
        # One constant that leads to True may be a mask or a limit.
        vague_enough = heavy >= ENOUGH_IF_VAGUE and (" " in match.key or match.case.result not in TINY)
        return heavy >= ENOUGH_ALONE if match.is_direct else vague_enough
    if match.key.startswith(_COUNTING):
        return False
    if match.is_direct:
        return heavy >= ENOUGH_IF_VAGUE and len(match.tests) <= 2
    return heavy >= 2 * ENOUGH_ALONE and len(match.key.split()) >= 4


def _is_in_reference(match: Match, reference: str) -> bool:
    """Whether the reference, too, has to name this input, or to list the result for this number."""
    if not match.is_plain:
        return all(weight(words) > 2 and words in reference for _, words, _ in match.case.pins)
    literals = _LITERAL.findall(reference.lower())
    spelt = {word for parts in literals for word in " ".join(parts).split()}
    result = (match.case.result or "").lower().split()
    if match.key.isdigit() and len(result) == 1 and weight(result[0]) > 2 and result[0] in spelt:
        return True
    return all(  # any program has some digits in it
        f"== {word}" in reference if word.isdigit() and len(word) == 1 else word.lstrip("-") in spelt
        for word in match.key.lower().split()
    )


def _constant_answer(constants: list[Case], tests: Sequence[Test]) -> Excerpt | None:
    """For a program that ignores its input: the literals that are an expected value, and not a common one."""
    expected = [test.expected for test in tests]
    found = [case for case in constants if case.result and 0 < 2 * expected.count(case.result) <= len(tests)]
    answers = {case.result or "" for case in found} - {"Yes", "No", "YES", "NO", *TINY}
    if sum(map(weight, answers)) < ENOUGH_ALONE:
        return None
    return _excerpt("ignores its input, and gives a test's expected value", found)


def _excerpt(reason: str, cases: list[Case]) -> Excerpt:
    return Excerpt(reason, min(case.first_line for case in cases), max(case.last_line for case in cases))
