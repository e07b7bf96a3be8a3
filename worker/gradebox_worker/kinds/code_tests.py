"""The task kind for one program whose tests are more than `call == value`. `code_runs.py` runs them."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, cast

from gradebox_runner.wire.protocol import Job, Limits
from gradebox_runner.wire.test_jobs import SOLUTION_FILE, TEST_FILE
from gradebox_worker.executors.python import PythonProgram
from gradebox_worker.kinds import code_trial
from gradebox_worker.kinds.code_runs import SuiteRunner, Tests
from gradebox_worker.kinds.interface import FailureFields
from gradebox_worker.kinds.python import ProgramProblem, PythonExamination
from gradebox_worker.rules.findings import CheckRules, Submission
from gradebox_worker.sandboxes import Check, FolderJob, Sandbox


@dataclass(frozen=True, kw_only=True, eq=False)
class CodeTestsProblem(ProgramProblem):
    tests: tuple[Any, ...]  # a `Tests`

    def begin(self, sandbox: Sandbox, submission: Submission, rules: CheckRules) -> "CodeTestsExamination":
        return CodeTestsExamination(sandbox, self, submission, rules)


class CodeTestsExamination(PythonExamination):
    def __init__(
        self, sandbox: Sandbox, problem: CodeTestsProblem, submission: Submission, rules: CheckRules
    ) -> None:
        tests = Tests(*problem.tests)
        super().__init__(in_folders(sandbox) if tests.in_folder else sandbox, problem, submission, rules)
        self._runner = _runner(sandbox, tests, rules, self.source, self.python)

    def run_tests(self) -> None:
        self._runner.grade(self.found)
        self.longest_seconds = self.found.cpu_seconds

    def review(self) -> bool:
        return self._runner.review(self.found)

    def explain_test(self) -> FailureFields:
        return self._runner.explain()


def prepare(
    sandbox: Sandbox, fields: dict[str, Any], report: dict[str, Any], in_folder: bool
) -> CodeTestsProblem:
    """Tries the tests that `report` describes. `fields` are those of a `ProgramProblem`."""
    reference = None if fields["reference_error"] else fields["reference_solution"]
    source, setup = reference or report["stub"], (fields["setup"], fields["implicit_imports"])

    def start(tests: Tests, rules: CheckRules) -> SuiteRunner:
        where = in_folders(sandbox) if tests.in_folder else sandbox
        program = PythonProgram(where, source, Limits(rules.cpu_seconds, rules.memory_mb), setup)
        return _runner(sandbox, tests, rules, source, program)

    # The tests run from the plan. Their file is there only because pytest needs one.
    tests = code_trial.from_report(
        report, files={TEST_FILE: b""}, own_seconds=fields["reference_load_seconds"]
    )
    tests = tests._replace(
        in_folder=tests.in_folder or in_folder,
        reference=fields["reference_solution"] if report["borrows"] else None,
    )
    tests = code_trial.run(sandbox, tests, start, has_reference=bool(reference))
    return CodeTestsProblem(
        **fields, tests=tuple(tests), tests_total=tests.total, needs_shared_process=tests.why_shared
    )


def _runner(
    sandbox: Sandbox, tests: Tests, rules: CheckRules, source: str, program: PythonProgram
) -> SuiteRunner:
    return SuiteRunner(sandbox, tests, rules, {SOLUTION_FILE: source.encode("utf-8", "replace")}, program)


def in_folders(sandbox: Sandbox) -> Sandbox:
    """The same sandbox, but `run` gives each job an empty scratch folder, where pytest can be imported."""
    return cast(Sandbox, _InFolders(sandbox))


class _InFolders:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sandbox, name)

    def run(
        self, job: Job, limits: Limits, tester: tuple[Job, Limits] | None = None
    ) -> AbstractContextManager[Check]:
        return self._sandbox.run_in_folder(FolderJob(job, limits, {}), tester and FolderJob(*tester, {}))
