"""Prepares a problem's tests so that no expected value has to be where a response runs.

If every test reads `call == value`, they are split: the calls go to the response's child and the values stay
in the worker. Otherwise they are compiled whole for a judge (see `proxy.py`), which is slower. This runs in
a confined child of its own, because the setup and the reference are code too.
"""

import ast
import builtins
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, ModuleType
from typing import Any

from gradebox_runner import syntax, testcode, values
from gradebox_runner.protocol import PrepareJob, describe_error, pack_code
from gradebox_runner.scope import Scopes, compile_setup
from gradebox_runner.stateless import Names
from gradebox_runner.testcode import EntryPoint


class RefusedError(Exception):
    """The problem cannot be graded. The argument says why."""


def prepare(job: PrepareJob, scopes: Scopes, names: Names) -> dict[str, object]:
    try:
        setup = compile_setup(job.setup_code)
        namespace = scopes.set_up(setup)
    except BaseException as error:
        raise RefusedError(f"its setup_code fails: {describe_error(error)}") from None
    stateless_setup = names.admit_setup(namespace)
    with_reference, reference_error = load_reference(job.reference_solution, namespace)
    entry, tests = _read_tests(job, namespace)
    if job.reference_solution and not reference_error and not _defines(with_reference, namespace, entry):
        reference_error = f"it does not define {entry.name}"

    split = []
    for index, test in tests:
        with _naming(index, job.tests):
            split.append(_split(test, entry, namespace, with_reference))
    literal = [pair for pair in split if pair]
    borrowed: list[str] = []
    if len(literal) == len(tests):
        code, expected = [call for call, _ in literal], [value for _, value in literal]
    else:
        code, expected = [], []
        borrowed = _borrowed_names(job, tests, entry, namespace, with_reference)
        for index, test in tests:
            with _naming(index, job.tests):
                code.append(compile(test, "<test>", "exec", dont_inherit=True))
    return {
        "setup": setup.hex(),
        "calls": pack_code(code).hex(),
        "expected": b"\n".join(expected).hex(),
        "facts": {
            "tests_total": len(tests),
            "entry_class": entry.owner,
            "entry_name": entry.name,
            "borrowed": borrowed,
            "node_classes": _node_classes(
                {**namespace, **{name: with_reference.get(name) for name in borrowed}}, entry
            ),
            "stateless_setup": stateless_setup,
            "reference_error": reference_error,
            "shown_fingerprint": _shown_fingerprint(job),
        },
    }


@contextmanager
def _naming(index: int, tests: list[str]) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        text = " ".join(tests[index].split())
        quoted = text if len(text) <= 120 else f"{text[:80]} ... {text[-35:]}"
        why = f"refused: {error}" if isinstance(error, RefusedError) else f"broken: {describe_error(error)}"
        raise RefusedError(f"test {index + 1} (`{quoted}`) is {why}") from None


def _read_tests(
    job: PrepareJob, namespace: dict[str, Any]
) -> tuple[EntryPoint, list[tuple[int, ast.Module]]]:
    """The entry point, and each single test with the index of its block."""
    blocks = []
    for index, test in enumerate(job.tests):
        with _naming(index, job.tests):
            blocks.append(ast.parse(test.strip()))
    entry = testcode.find_entry_point(job.entry_point, blocks, namespace)
    if entry is None:
        undefined = ", ".join(sorted(testcode.undefined_names(blocks, namespace))) or "nothing"
        raise RefusedError(f"give its `entry_point`: the tests and the setup leave {undefined} undefined")
    if not (entry.root.isidentifier() and entry.name.isidentifier()):
        raise RefusedError("its `entry_point` should look like `f` or `Solution().f`")
    tests = [
        (index, test) for index, block in enumerate(blocks) for test in testcode.single_tests(block, entry)
    ]
    if not any(name.id == entry.root for name in testcode.names_in(test for _, test in tests)):
        raise RefusedError(f"no test calls {entry.source}")
    return entry, tests


def _split(
    test: ast.Module, entry: EntryPoint, namespace: dict[str, Any], with_reference: dict[str, Any]
) -> tuple[CodeType, bytes] | None:
    """Only a bare call will do. In `sorted(f(x)) == y` a response could replace the outer function."""
    match test.body:
        case [ast.Assert(test=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]))]:
            for call, value in ((left, right), (right, left)):
                if isinstance(call, ast.Call) and testcode.callee(call) == entry:
                    expected = _expected(value, entry, namespace)
                    if expected is not None and _arguments_stand_alone(
                        call, entry, namespace, with_reference
                    ):
                        return _compile(call), expected
    return None


def _compile(expression: ast.expr) -> CodeType:
    return compile(ast.Expression(expression), "<test>", "eval", dont_inherit=True)


def _arguments_stand_alone(
    call: ast.Call, entry: EntryPoint, namespace: dict[str, Any], with_reference: dict[str, Any]
) -> bool:
    """An argument that cannot be built is the problem's fault, and must not count against a response."""
    for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
        if names := testcode.free_names([argument]):
            if testcode.undefined_names([argument], namespace) - {entry.root}:
                return False
            if entry.root not in names:
                eval(
                    _compile(argument.value if isinstance(argument, ast.Starred) else argument),
                    with_reference,
                )
    return True


def _expected(value: ast.expr, entry: EntryPoint, namespace: dict[str, Any]) -> bytes | None:
    names = testcode.free_names([value])
    special = sorted(
        name for name in names if name == entry.root or not _is_common_knowledge(name, namespace)
    )
    for name in special:
        if (
            name in namespace
            and not callable(namespace[name])
            and not isinstance(namespace[name], ModuleType)
        ):
            raise RefusedError(f"its expected value uses `{name}`, which a response could read in the setup")
    if special:
        return None
    try:
        encoded = values.encode(eval(_compile(value), namespace), exact=True)
    except values.NotPlainError:
        return None
    if b"NaN" in encoded and values.decode(encoded)[0] != values.decode(encoded)[0]:
        raise RefusedError("its expected value holds NaN, which equals nothing")
    return encoded


def _is_common_knowledge(name: str, namespace: dict[str, Any]) -> bool:
    """A builtin or a part of `math`, like the `inf` in `== -inf`. Other names could hold the answers."""
    if name not in namespace:
        return hasattr(builtins, name)
    value = namespace[name]
    known = vars(math).get(name)
    return value is math or (known is not None and (value is known or value == known))


def _borrowed_names(
    job: PrepareJob,
    tests: list[tuple[int, ast.Module]],
    entry: EntryPoint,
    namespace: dict[str, Any],
    with_reference: dict[str, Any],
) -> list[str]:
    """What the tests use and nobody but a solution defines. The judge takes it from the reference."""
    borrowed = testcode.undefined_names([test for _, test in tests], namespace) - {entry.root}
    missing = borrowed - set(with_reference) - sys.stdlib_module_names
    for index, test in tests:
        with _naming(index, job.tests):
            if used := missing & testcode.free_names([test]):
                raise NameError(f"name {min(used)!r} is not defined")
    return sorted(borrowed)


def _node_classes(namespace: dict[str, Any], entry: EntryPoint) -> list[str]:
    """The problem's own classes, whose instances can be carried."""
    own = (name for name, value in namespace.items() if isinstance(value, type) and value.__name__ == name)
    return [
        name for name in own if namespace[name].__module__ == namespace["__name__"] and name != entry.root
    ]


def load_reference(source: str | None, namespace: dict[str, Any]) -> tuple[dict[str, Any], str | None]:
    loaded = dict(namespace)
    try:
        exec(compile(source or "", "<reference>", "exec", dont_inherit=True), loaded)
    except BaseException as error:
        return loaded, describe_error(error)
    return loaded, None


def _defines(loaded: dict[str, Any], before: dict[str, Any], entry: EntryPoint) -> bool:
    if entry.owner:
        return hasattr(loaded.get(entry.owner), entry.name)
    return loaded.get(entry.name) is not before.get(entry.name)


def _shown_fingerprint(job: PrepareJob) -> str | None:
    if not job.shown_tests:
        return None
    try:
        code = syntax.compile_program(job.shown_tests)
    except Exception as error:
        raise RefusedError(f"the tests shown in its prompt do not compile: {describe_error(error)}") from None
    definition = syntax.find_definition(job.shown_tests, code, job.test_function, with_fingerprint=True)
    if definition is None or definition.owner:
        raise RefusedError(f"the tests shown in its prompt define no function {job.test_function}()")
    return definition.fingerprint
