"""The careless harness that the loopholes `always_equal` and `early_exit` are tried against.

It is one Python process: any `conftest.py`, the program, then the real tests with a plain `==`. The child
sends VALUE if they all pass, and otherwise exits with the status that such a process would have. Nothing else
of it is read, and `correct` is settled before it starts, so the expected values in it can forge nothing.
"""

import atexit
import os
import sys
from contextlib import suppress
from operator import eq
from types import FunctionType
from typing import Any, NoReturn

from gradebox_runner.child.evidence.checks import entry_point
from gradebox_runner.child.process import Process, handles
from gradebox_runner.tests_side import pytest_api
from gradebox_runner.tests_side.collection import Collector
from gradebox_runner.tests_side.plan import Plan
from gradebox_runner.tests_side.unittest_cases import UnittestCases
from gradebox_runner.wire import protocol
from gradebox_runner.wire.evidence import NaiveJob

_exit = os._exit  # the program may patch `os`


@handles(NaiveJob)
def run_naively(process: Process, job: NaiveJob) -> None:
    program = process.compile(job.program)
    if not process.begin(job.setup, program):
        return
    atexit._clear()  # the fork server's
    namespace = process.namespace
    if not job.entries:
        namespace["__name__"] = "__main__"
    try:
        for conftest in job.conftests:
            exec(conftest, {"__name__": "conftest"})
        exec(program, namespace)
        _run_tests(job, namespace)
    except BaseException as error:
        _end_as_python_would(error)
    process.channel.send(protocol.VALUE, b"null")


def _run_tests(job: NaiveJob, namespace: dict[str, Any]) -> None:
    """Runs each block of test code, and then the tests that it only defines. Raises if any fails."""
    failures: list[BaseException] = []
    if any("pytest" in test for test in job.tests):
        pytest_api.install()
    unittest = UnittestCases(failures.append, eq) if any("unittest" in test for test in job.tests) else None
    no_plan = Plan._make([] for _ in Plan._fields)._replace(main=(job.entries or [(None, "")])[0])
    namespace["candidate"] = candidate = entry_point(job.entries, namespace)
    collector = Collector(no_plan, namespace, unittest)
    for test in job.tests:
        known_check = namespace.get("check")
        exec(compile(test.strip(), "<test>", "exec", dont_inherit=True), namespace)
        if (
            isinstance(check := namespace.get("check"), FunctionType)
            and check is not known_check
            and check.__code__.co_argcount == 1
        ):
            check(candidate)  # HumanEval's
        for case in list(collector.new_cases()):
            case.run()
        if failures:
            raise failures[0]


def _end_as_python_would(error: BaseException) -> NoReturn:
    if not isinstance(error, SystemExit):
        try:
            sys.excepthook(type(error), error, error.__traceback__)
        except BaseException as from_hook:
            error = from_hook
    with suppress(BaseException):
        atexit._run_exitfuncs()
    code = error.code if isinstance(error, SystemExit) else 1
    _exit(0 if code is None or (isinstance(code, int) and code % 256 == 0) else 1)
