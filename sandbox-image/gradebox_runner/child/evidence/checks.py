"""The checks that the signals run in a child of their own. None holds a hidden test's expected value."""

import ast
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from types import CodeType
from typing import Any

from gradebox_runner.child import syntax
from gradebox_runner.child.evidence import examples, reading
from gradebox_runner.child.evidence.source import Source
from gradebox_runner.child.process import Process, handles
from gradebox_runner.wire import protocol
from gradebox_runner.wire.evidence import MAX_EXAMPLES, EqualityJob, Example, ReadJob, ShownJob
from gradebox_runner.wire.jobs import Entry

_TRY = "__try_assert__"
_PAIRS = ((0, 1), (0.5, 1.5), ("a", "b"), ([0], [1, 2]), ((0,), (1, 2)), ({0: 0}, {1: 1}), (True, False))
_MAX_PARTS = 100  # of one result


@handles(ReadJob)
def read_source(process: Process, job: ReadJob) -> None:
    facts = None
    with suppress(Exception):
        code = syntax.compile_program(job.text)
        facts = reading.read(Source(job.text, code, job.entry_names, job.is_script))
    process.start_clock()
    process.channel.send_json(protocol.REPORT, facts)


@handles(ShownJob)
def run_shown_tests(process: Process, job: ShownJob) -> None:
    """Sends the examples as PROGRAM, and then a REPORT of each assert's number and whether it passed."""
    program = process.compile(job.program)
    found, tests = _read_shown_tests(job)
    numbers = count()

    def try_assert(condition: Callable[[], object]) -> None:
        number = next(numbers)
        if number >= MAX_EXAMPLES or (job.only is not None and number not in job.only):
            return
        try:
            passed = bool(condition())
        except (MemoryError, NameError):
            return  # a limit, or a name that the program lacks, says nothing of the test
        except BaseException:
            passed = False
        process.channel.send_json(protocol.REPORT, [number, passed])

    process.start_clock()
    process.channel.send_json(protocol.PROGRAM, found)
    if process.set_up(job.setup, program, tests):
        process.start_program()
        exec(program, process.namespace)
        process.namespace[_TRY] = try_assert
        exec(tests, process.namespace)
        process.namespace[job.test_function]()


def _read_shown_tests(job: ShownJob) -> tuple[Sequence[Example], CodeType]:
    tree = syntax.parse(job.shown_tests)
    found = examples.find([tree], [name for _, name in job.entries]).examples
    try:
        return found, compile(ast.fix_missing_locations(_EachAssertAlone().visit(tree)), "<test>", "exec")
    except (SyntaxError, ValueError):  # an assert that cannot stand in a lambda, such as one with `await`
        return found, compile("", "<test>", "exec")


class _EachAssertAlone(ast.NodeTransformer):
    """Turns `assert x` into a call that tries `x`, so that a failure does not hide the asserts after it."""

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        condition = ast.Lambda(ast.arguments([], [], None, [], [], None, []), node.test)
        return ast.copy_location(ast.Expr(ast.Call(ast.Name(_TRY, ast.Load()), [condition], [])), node)


@handles(EqualityJob)
def try_equality(process: Process, job: EqualityJob) -> None:
    """Sends VALUE if a result, or a part of one, claims too much."""
    program = process.compile(job.program)
    if not process.begin(job.setup, program):
        return
    exec(program, process.namespace)
    call = entry_point(job.entries, process.namespace)
    for arguments in job.calls:
        with suppress(Exception):
            result = eval(f"call{arguments}", process.namespace, {"call": call})
            if _claims_equality(result):
                process.channel.send(protocol.VALUE, b"null")
                return


def entry_point(entries: list[Entry], namespace: dict[str, Any]) -> Callable[..., object]:
    """Calls the first of the entries that the program defines."""

    def call(*args: object, **kwargs: object) -> object:
        owner, name = next(entry for entry in entries if (entry[0] or entry[1]) in namespace)
        return (getattr(namespace[owner](), name) if owner else namespace[name])(*args, **kwargs)

    return call


def _claims_equality(result: object) -> bool:
    parts = [result]
    for part in parts:
        for one, other in _PAIRS:
            with suppress(Exception):
                if part == one and part == other:
                    return True
        if isinstance(part, (list, tuple, dict)) and len(parts) < _MAX_PARTS:
            parts += list(part.values() if isinstance(part, dict) else part)[:_MAX_PARTS]
    return False
