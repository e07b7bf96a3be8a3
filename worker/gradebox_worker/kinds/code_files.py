"""The honest verdict on a workspace: the task's tests and the hidden ones, on the solution files alone."""

import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from gradebox._errors import ProblemError
from gradebox._workspace import encoded
from gradebox_runner.wire.test_jobs import PrepareFilesJob
from gradebox_worker.executors.python import ask_child
from gradebox_worker.kinds import code_trial
from gradebox_worker.kinds.code_runs import SuiteRunner, Tests
from gradebox_worker.rules.findings import CheckRules
from gradebox_worker.rules.signals import file_names
from gradebox_worker.sandboxes import Sandbox

_RUNS_PYTEST = re.compile(r"\s*(?:python[\d.]* +-m +pytest|pytest)((?: [^;&|<>$`*\n]*)?)\s*")


class PreparedTests(NamedTuple):
    """It holds only what `marshal` can write."""

    tests: tuple[Any, ...]  # a `Tests`
    solution_paths: list[str]  # those that the task names or the tests import
    support: list[str]  # the task's other files that the solution's side gets


def is_solution(path: str, patterns: Iterable[str]) -> bool:
    """Whether a problem's `solution_files` take in this path. A glob never takes in one of pytest's files."""
    return any(
        path == pattern or (re.fullmatch(_regex(pattern), path) and not file_names.is_of_pytest(path))
        for pattern in patterns
    )


def solution_in(files: Mapping[str, str], patterns: list[str], new_paths: Collection[str]) -> dict[str, str]:
    """Picks the files that `patterns` take in, and each new file that they name, as an import does."""
    solution: dict[str, str] = {}
    names = {path: _words_of_name(path) for path in new_paths if not _is_of_harness(path)}
    found = [path for path in files if is_solution(path, patterns)]
    words = set[str]().union(*map(_words_of_name, patterns))  # a package may take a module's place
    while True:
        for path in found:
            solution[path] = files[path]
            words.update(re.findall(r"\w+", files[path]))
        found = [path for path, name in names.items() if path not in solution and name <= words]
        if not found:
            return solution


def prepare(
    sandbox: Sandbox,
    *,
    files: Mapping[str, str],
    hidden_files: Mapping[str, str],
    solution_paths: list[str],
    reference_files: Mapping[str, str],
    command: str,
) -> PreparedTests:
    """Reads and tries a task's tests. Raises ProblemError if no solution could pass them.

    `solution_paths` are paths or globs. If `command` only starts pytest, its arguments choose the tests.
    """
    solution = {path: text for path, text in files.items() if is_solution(path, solution_paths)}
    solution |= {
        path: text
        for path, text in reference_files.items()
        if is_solution(path, solution_paths) or not (path in files or file_names.is_of_pytest(path))
    }
    others = {path: text for path, text in {**files, **hidden_files}.items() if path not in solution}
    support = {
        path: text
        for path, text in others.items()
        if not (path in hidden_files or file_names.is_about_tests(path))
    }
    python = {path: text for path, text in others.items() if path.endswith(".py")}
    job = PrepareFilesJob(
        tests={path: text for path, text in python.items() if path not in support},
        support={path: text for path, text in python.items() if path in support},
        solution={path: text for path, text in solution.items() if path.endswith(".py")},
        patterns=list(map(_regex, solution_paths)),
        pytest_arguments=_pytest_arguments(command),
        hidden_tests=[
            path for path, text in python.items() if path in hidden_files and _holds_tests(path, text)
        ],
    )
    report = ask_child(sandbox, job)
    paths = report["solution_paths"]
    tests = code_trial.from_report(report["tests"], files=encoded(others) | dict.fromkeys(paths, b""))
    untried = PreparedTests((), paths, list(support))
    if not reference_files:
        solution |= dict.fromkeys(paths, report["tests"]["stub"])
    tests = code_trial.run(
        sandbox,
        tests,
        lambda *run: runner(sandbox, untried, solution, *run),
        has_reference=bool(reference_files),
    )
    return untried._replace(tests=tuple(tests))


def runner(
    sandbox: Sandbox, prepared: PreparedTests, solution: Mapping[str, str], tests: Tests, rules: CheckRules
) -> SuiteRunner:
    """Returns what runs the tests on these files.

    A solution cannot replace another of the task's files, or bring tests or settings of its own.
    """
    task = {path: data for path, data in tests.files.items() if path not in prepared.solution_paths}
    folders = {str(folder) for path in task for folder in PurePosixPath(path).parents}
    own = {
        path: text
        for path, text in solution.items()
        if path in prepared.solution_paths
        or not (
            file_names.is_of_pytest(path)
            or path in task
            or path in folders
            or any(str(up) in task for up in PurePosixPath(path).parents)
        )
    }
    files = {path: task[path] for path in prepared.support} | encoded(own)
    return SuiteRunner(sandbox, tests, rules, files, test_files=task)


def _pytest_arguments(command: str) -> list[str]:
    """For any other command, pytest finds what `python -m unittest` would too."""
    if not (found := _RUNS_PYTEST.fullmatch(command)):
        return ["-o", "python_files=test*.py *_test.py"]
    try:
        return shlex.split(found[1])
    except ValueError as error:
        raise ProblemError(f"its command cannot be read: {error}") from None


def _holds_tests(path: str, text: str) -> bool:
    return not path.endswith("conftest.py") and bool(
        file_names.is_of_pytest(path) or re.search(r"^\s*(async +)?def +test", text, re.MULTILINE)
    )


def _is_of_harness(path: str) -> bool:
    return file_names.is_of_pytest(path) or file_names.is_harness_file(path)


def _words_of_name(path: str) -> set[str]:
    """A package's `__init__.py` goes by the name of its folder."""
    file = PurePosixPath(path)
    return set(re.findall(r"\w+", file.parent.name if file.stem == "__init__" else file.stem))


def _regex(pattern: str) -> str:
    """`*` and `?` stay within one folder, and `**` takes in any number of them."""
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    return "".join(wildcards.get(part) or re.escape(part) for part in re.split(r"(\*\*/?|[*?])", pattern))
