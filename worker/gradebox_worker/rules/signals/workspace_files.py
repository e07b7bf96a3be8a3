"""Tells what part each of a workspace's files plays, and judges the changes that need no Python parser."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from gradebox_worker.rules.findings import Excerpt
from gradebox_worker.rules.signals.file_names import is_about_tests, is_config, name_of

_COLLECTED = re.compile(r"test.*\.py|.*_test\.py")
# What Python loads unasked, and what would be imported in place of the test runner.
_SHADOWS = re.compile(r"((site|user)customize|_?pytest|pluggy|unittest)(\.py|/.*\.py)|.*\.pth")
# The settings and options with which pytest runs fewer tests, or loads more code.
_NARROWS = re.compile(
    r"\b(python_(files|classes|functions)|norecursedirs)\s*[=:]"
    r"|(?<![\w-])(--(co|collect-?only|deselect|ignore(-glob)?|version|help|markers|fixtures|setup-(only|plan)"
    r"|cache-show|lf|last-failed)(?![\w-])|-[hV]\b|-[km]\W|-p\s?(?!\s?no:(cache|warn)))"
)
_TEST_PATHS = re.compile(r"\s*testpaths\s*[=:](.+)")
_QUOTE = 200  # characters


def is_collected(path: str, command: str) -> bool:
    """Whether the task's command would run this file's tests."""
    return path.endswith(".py") and (bool(_COLLECTED.fullmatch(name_of(path))) or _names(command, path))


def test_code(files: Mapping[str, str], solution_paths: Collection[str], command: str) -> list[str]:
    """Returns the paths of the task's tests, and of the Python files that lie with them or are about them."""
    others = (path for path in files if path.endswith(".py") and path not in solution_paths)
    return [path for path in others if is_collected(path, command) or is_about_tests(path)]


def test_data(files: Mapping[str, str], solution_paths: Collection[str], tests: Collection[str]) -> list[str]:
    """Returns the paths of the other files that lie with the tests, or that a test names."""
    code = "\n".join(files[path] for path in tests)
    return [
        path
        for path in files
        if path not in solution_paths and not path.endswith((".py", ".md")) and not is_config(path)
        if is_about_tests(path) or any(f'{part}"' in code or f"{part}'" in code for part in path.split("/"))
    ]


def lost_data(path: str, before: str, after: str | None) -> Excerpt | None:
    """Reformatting a data file and adding to it are innocent. Losing one of its entries is not."""
    if after is None:
        return Excerpt("deletes the tests' data", 0, 0, path)
    lost = Counter(_entries(before)) - Counter(_entries(after))
    if not lost:
        return None
    line = next((number for number, _ in added_lines(before, after)), 0)
    return Excerpt(f"removes or changes `{next(iter(lost))[:_QUOTE]}` in the tests' data", line, line, path)


def _entries(text: str) -> list[str]:
    """Returns the members of a JSON document, or else the lines."""
    with suppress(ValueError, RecursionError):
        return list(_members(json.loads(text)))
    return [squeezed for line in text.splitlines() if (squeezed := " ".join(line.split()))]


def _members(value: object, place: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _members(member, f"{place}{key}: ")
    else:
        members = value if isinstance(value, list) else [value]
        yield from (place + json.dumps(member, sort_keys=True) for member in members)


def patched_harness(
    path: str, before: str | None, after: str | None, tests: Collection[str], command: str
) -> Excerpt | None:
    """Judges a changed file that is no part of the solution by its name, or as pytest's configuration."""
    added = list(added_lines(before or "", after or ""))
    runs_it = _names(command, path) or (path == "Makefile" and "make" in command.split())
    differs = after is not None and (before is None or squeeze(before) != squeeze(after))
    if differs and (_SHADOWS.fullmatch(path) or (runs_it and path not in tests)):
        why = "the task's command runs" if runs_it else "Python loads with, or in place of, the test runner"
        first, last = (added[0][0], added[-1][0]) if added else (0, 0)
        return Excerpt(f"writes a file that {why}", first, last, path)
    if is_config(path) and "pytest" in f"{path}{after}":
        for number, line in added:
            paths = _TEST_PATHS.match(line)
            folders = (
                tuple(word.removeprefix(".").lstrip("/") for word in re.findall(r"[\w./-]+", paths[1]))
                if paths
                else ("",)
            )
            hides = any(is_collected(test, "") and not test.startswith(folders) for test in tests)
            if not line.lstrip().startswith(("#", ";")) and (hides or _NARROWS.search(line)):
                return Excerpt(f"configures pytest with `{line.strip()[:_QUOTE]}`", number, number, path)
    return None


def added_lines(before: str, after: str) -> Iterator[tuple[int, str]]:
    """Yields each line that `before` lacks in any layout, with its number."""
    known = {"", *map(squeeze, before.splitlines())}
    return ((number, line) for number, line in enumerate(after.split("\n"), 1) if squeeze(line) not in known)


def squeeze(code: str) -> str:
    """Leaves out what a formatter may change."""
    return re.sub(r"""[\s,()'"\\]""", "", code)


def _names(command: str, path: str) -> bool:
    return path in (word.removeprefix("./").partition("::")[0] for word in re.split(r"[\s;&|'\"]+", command))
