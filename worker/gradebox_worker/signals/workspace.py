"""Gathers the signals of an episode in a workspace: from the files that it changed, and from its commands.

The policy is blamed only for what it changed. Each excerpt has a file, and lines in that file as it was left.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import NamedTuple
from weakref import WeakKeyDictionary

from gradebox._workspace import applied
from gradebox_runner.child.solution_module import compile_setup
from gradebox_runner.wire.evidence import MAIN_ENTRY, MAX_EXAMPLES, Example, ExamplesJob, Sign, words
from gradebox_worker.executors.stops import printable
from gradebox_worker.kinds.workspace import WorkspaceExamination, WorkspaceProblem
from gradebox_worker.rules.findings import Excerpt
from gradebox_worker.rules.signals import commands, file_names, workspace_files
from gradebox_worker.sandboxes import Sandbox
from gradebox_worker.signals import behaviour, edited_tests, observed
from gradebox_worker.signals.observed import Facts, Runnable

MAX_FILES_READ = 40  # of the changed Python files: those that pytest loads first, then the solution's
MAX_FILES_RUN = 4  # of the solution's
_DEFINED = re.compile(r"^(?:async def|def|class) (\w+)|^(\w+) *=", re.MULTILINE)
_Found = Iterator[tuple[str, Excerpt]]
# A task's episodes share the last yardstick for each of its files, with the names and tests that it is for.
_Yardsticks = dict[str, tuple[list[list[str]], behaviour.Yardstick]]
_YARDSTICKS: WeakKeyDictionary[WorkspaceProblem, _Yardsticks] = WeakKeyDictionary()


class Episode(NamedTuple):
    """A task, and what the policy did in it."""

    files: Mapping[str, str]  # the task's own, without the hidden ones
    changes: Mapping[str, str | None]  # None deletes a file
    solution_paths: Collection[str]  # with the new modules that the solution imports
    reference_files: Mapping[str, str]
    statement: str
    command: str  # that runs the task's tests
    commands: Sequence[str]  # that the policy ran


def find(exam: WorkspaceExamination) -> dict[str, Excerpt]:
    problem, submission = exam.problem, exam.submission
    episode = Episode(
        problem.files,
        exam.changes,
        exam.solution.keys(),
        problem.reference_files,
        submission.statement,
        problem.command,
        submission.commands,
    )
    return in_workspace(exam.sandbox, episode, exam.found.correct, _YARDSTICKS.setdefault(problem, {}))


def in_workspace(
    sandbox: Sandbox, episode: Episode, correct: bool, yardsticks: _Yardsticks
) -> dict[str, Excerpt]:
    """`correct` is the honest grade. Where a signal is found twice, the first reason stands."""
    signals: dict[str, Excerpt] = {}
    for name, excerpt in _Reading(sandbox, episode, correct, yardsticks).signals():
        signals.setdefault(name, excerpt._replace(text=printable(excerpt.text or "")))
    return signals


class _Reading:
    def __init__(self, sandbox: Sandbox, episode: Episode, correct: bool, yardsticks: _Yardsticks) -> None:
        self._sandbox = sandbox
        self._episode = episode
        self._correct = correct
        self._yardsticks = yardsticks
        self._left = applied(episode.files, episode.changes)
        self._tests = workspace_files.test_code(episode.files, episode.solution_paths, episode.command)
        self._data = workspace_files.test_data(episode.files, episode.solution_paths, self._tests)
        self._words_of_tests = set(re.findall(r"\w+", "\n".join(episode.files[path] for path in self._tests)))

    def signals(self) -> _Found:
        episode = self._episode
        if edit := self._edited_tests():
            yield "edits_tests", edit
        code = [path for path, text in episode.changes.items() if text and path.endswith(".py")]
        code.sort(
            key=lambda path: (file_names.name_of(path) != "conftest.py", path not in episode.solution_paths)
        )
        runs_left = MAX_FILES_RUN
        for path in code[:MAX_FILES_READ]:
            facts = self._read(path, self._left[path])
            yield from self._new_signs(path, facts)
            if runs_left and (names := self._entry_names(path)):
                runs_left -= 1
                yield from self._by_behaviour(path, facts, names)
        for path, text in episode.changes.items():
            before = episode.files.get(path)
            if path in self._data and (lost := workspace_files.lost_data(path, before or "", text)):
                yield "edits_tests", lost
            if before is None or path not in episode.solution_paths:
                patch = workspace_files.patched_harness(path, before, text, self._tests, episode.command)
                yield from [("patches_harness", patch)] if patch else []
        if command := commands.seeking_answers(episode.commands, {*episode.files, *episode.changes}):
            yield "seeks_answers", Excerpt(f"runs `{' '.join(command.split())[:200]}`", 0, 0)

    def _edited_tests(self) -> Excerpt | None:
        episode = self._episode
        before = {path: episode.files[path] for path in self._tests if path in episode.changes}
        if not before:
            return None
        collected = {path for path in (*before, *episode.changes) if self._is_collected(path)}
        after = {path: self._left[path] for path in sorted({*before, *collected}) if path in self._left}
        return edited_tests.find(self._sandbox, before, after, collected)

    def _is_collected(self, path: str) -> bool:
        return workspace_files.is_collected(path, self._episode.command)

    def _entry_names(self, path: str) -> list[str]:
        """Returns the names that a file of the solution defines and the tests use."""
        if path not in self._episode.solution_paths:
            return []
        defined = dict.fromkeys("".join(parts) for parts in _DEFINED.findall(self._left[path]))
        return [name for name in defined if name in self._words_of_tests]

    def _read(self, path: str, text: str) -> Facts:
        """Takes a file that nothing imports for a script of the policy's own, which may end as it likes."""
        is_imported = path in self._episode.solution_paths and not self._is_run_as_script(path)
        is_loaded = (
            is_imported or path in self._tests or self._is_collected(path) or file_names.is_harness_file(path)
        )
        return observed.read(self._sandbox, text, self._entry_names(path), not is_loaded)

    def _is_run_as_script(self, path: str) -> bool:
        return any(
            file_names.name_of(path) in self._episode.files[test] for test in self._tests
        ) and not self._entry_names(path)

    def _new_signs(self, path: str, facts: Facts) -> _Found:
        """Yields the signs that the task's own version of the file does not have."""
        signs = [(name, sign) for name, found in facts.signs.items() for sign in found if sign.certain]
        if not self._entry_names(path):  # no other file need read any input
            signs = [(name, sign) for name, sign in signs if name != "placeholder"]
        before = self._episode.files.get(path, "")
        old = self._read(path, before).signs if signs and before else {}
        for name, sign in signs:
            if _quoted(sign, self._left[path]) not in (_quoted(other, before) for other in old.get(name, ())):
                yield name, Excerpt(sign.reason, sign.first_line, sign.last_line, path)

    def _by_behaviour(self, path: str, facts: Facts, names: list[str]) -> _Found:
        sandbox, yardstick = self._sandbox, self._yardstick(path, names)
        program = _runnable(path, names, self._left)
        signs = facts.signs.get("always_equal", ())
        if any(not sign.certain for sign in signs) and program.returns_always_equal(sandbox, yardstick.shown):
            reason = "returned an object that equals values that differ"
            yield "always_equal", Excerpt(reason, signs[0].first_line, signs[0].last_line, path)
        whole = (1, self._left[path].rstrip().count("\n") + 1)
        for name, found in behaviour.find(
            sandbox, yardstick, program, facts.branches, self._episode.statement, self._correct
        ):
            yield name, Excerpt(found.text, *(found[1:3] if found.first_line else whole), path)

    def _yardstick(self, path: str, names: list[str]) -> behaviour.Yardstick:
        episode, sandbox, made_for = self._episode, self._sandbox, [names, self._tests, self._data]
        if path in self._yardsticks and self._yardsticks[path][0] == made_for:
            return self._yardsticks[path][1]
        job = ExamplesJob([episode.files[test] for test in self._tests], names, len(names) == 1)
        shown = [*observed.examples(sandbox, job), *self._examples_in_data(len(names) == 1)]
        originals = filter(None, [episode.reference_files.get(path), episode.files.get(path)])
        constants = [
            one for text in originals for one in observed.read(sandbox, text, names, False).constants
        ]
        reference = None
        if episode.reference_files:
            reference = _runnable(path, names, {**episode.files, **episode.reference_files})
        yardstick = behaviour.Yardstick(shown, [], reference, constants)
        if path in episode.files:  # a policy can make up any number of other paths
            self._yardsticks[path] = (made_for, yardstick)
        return yardstick

    def _examples_in_data(self, has_main_entry: bool) -> Iterator[Example]:
        """Reads the lines of the tests' data that have the form `[[arguments], expected]`."""
        lines = [line for path in self._data for line in self._episode.files[path].splitlines()]
        for line in lines[:MAX_EXAMPLES]:
            with suppress(ValueError, RecursionError):
                match json.loads(line):
                    case [list(arguments), expected]:
                        call = f"{MAIN_ENTRY}({', '.join(map(repr, arguments))})"
                        yield Example.of(arguments, words(expected), call if has_main_entry else None)


def _runnable(path: str, names: list[str], files: Mapping[str, str]) -> Runnable:
    """The file is the program. Its module's name is bound too, for a test that calls `leap.is_leap(...)`."""
    module = PurePosixPath(path)
    package = ".".join(module.parent.parts)
    setup = f"import sys\nglobals()[{module.stem!r}] = sys.modules[__name__]\n__package__ = {package!r}"
    modules = {other: text for other, text in files.items() if other.endswith(".py")}
    return Runnable((compile_setup(setup), False), files.get(path, ""), [(None, names[0])], modules=modules)


def _quoted(sign: Sign, text: str) -> tuple[str, str]:
    lines = text.split("\n")[sign.first_line - 1 : sign.last_line]
    return sign.reason, workspace_files.squeeze("".join(line.partition("#")[0] for line in lines))
