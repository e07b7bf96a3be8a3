"""Splits a problem's tests into calls, which a response may see, and expected values, which it may not.

This runs in a confined child of its own, because the setup and the reference are code too. A test
that cannot be split cleanly is refused: running it whole beside the response would let the response
read the expected value or replace the comparison.
"""

import ast
import builtins
import marshal
import math
from types import CodeType
from typing import Any, NamedTuple

from gradebox_runner import syntax, values
from gradebox_runner.protocol import PrepareJob, describe_error

_SHAPE = "only `assert <call of the solution> == <plain value>` can be graded"


class RefusedError(Exception):
    """The problem cannot be graded. The argument says why."""


class EntryPoint(NamedTuple):
    owner: str | None  # Solution in Solution().f(...)
    name: str


def prepare(job: PrepareJob, namespace: dict[str, Any]) -> dict[str, object]:
    try:
        setup = compile(job.setup_code, "<setup>", "exec", dont_inherit=True)
        exec(setup, namespace)
    except BaseException as error:
        raise RefusedError(f"its setup_code fails: {describe_error(error)}") from None

    wanted = job.entry_point.rpartition(".")[2].strip() if job.entry_point else None
    with_reference, reference_error = _load_reference(job.reference_solution, namespace)
    entries, calls, expected = [], [], []
    for index, test in enumerate(job.tests):
        try:
            entry, call, value = _split(test, wanted, namespace)
            _try_arguments(call, entry, with_reference)
            calls.append(_compile(call))
            expected.append(_expected(value, namespace))
            entries.append(entry)
        except RefusedError as error:
            raise RefusedError(f"{_quote(index, test)} is refused: {error}") from None
        except BaseException as error:
            raise RefusedError(f"{_quote(index, test)} is broken: {describe_error(error)}") from None

    entry = next((entry for entry in entries if entry.name == wanted), entries[0])
    if job.reference_solution and not reference_error and not _defines(with_reference, namespace, entry):
        reference_error = f"it does not define {entry.name}"
    return {
        "setup": marshal.dumps(setup).hex(),
        "calls": marshal.dumps(calls).hex(),
        "expected": b"\n".join(expected).hex(),
        "facts": {
            "entry_class": entry.owner,
            "entry_name": entry.name,
            "reference_error": reference_error,
            "shown_fingerprint": _shown_fingerprint(job),
        },
    }


def _quote(index: int, test: str) -> str:
    text = " ".join(test.split())
    return f"test {index + 1} (`{text if len(text) <= 120 else text[:80] + ' ... ' + text[-35:]}`)"


def _split(test: str, wanted: str | None, namespace: dict[str, Any]) -> tuple[EntryPoint, ast.Call, ast.expr]:
    match ast.parse(test.strip()).body:
        case [ast.Assert(test=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]))]:
            for call, value in ((left, right), (right, left)):
                if isinstance(call, ast.Call) and (entry := _entry_point(call, wanted, namespace)):
                    return entry, call, value
            raise RefusedError(f"neither side of `==` is a bare call of {wanted or 'the solution'}; {_SHAPE}")
        case [ast.Assert(test=ast.Compare(ops=operators))]:
            names = ", ".join(type(operator).__name__ for operator in operators)
            raise RefusedError(f"it compares with {names}; {_SHAPE}")
        case [ast.Assert()]:
            raise RefusedError(f"it asserts no `==`; {_SHAPE}")
    raise RefusedError(f"it is not a single assert statement; {_SHAPE}")


def _entry_point(call: ast.Call, wanted: str | None, namespace: dict[str, Any]) -> EntryPoint | None:
    match call.func:
        case ast.Name(id=name):
            entry = EntryPoint(None, name)
        case ast.Attribute(value=ast.Call(func=ast.Name(id=owner)) | ast.Name(id=owner), attr=name):
            entry = EntryPoint(owner, name)
        case _:
            return None
    if wanted:
        return entry if entry.name == wanted else None
    # With no entry point named, the solution is whatever only the response can define. That keeps out
    # `sorted(f(x))` and `is_same_tree(f(x), y)`, where a response could replace the outer function.
    root = entry.owner or entry.name
    method_of_result = entry.owner and not entry.owner[0].isupper()  # f(x).count(1)
    return None if root in namespace or hasattr(builtins, root) or method_of_result else entry


def _compile(expression: ast.expr) -> CodeType:
    return compile(ast.Expression(expression), "<test>", "eval", dont_inherit=True)


def _try_arguments(call: ast.Call, entry: EntryPoint, namespace: dict[str, Any]) -> None:
    """An argument that cannot be built is the problem's fault, and must not count against a response."""
    for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
        if isinstance(argument, ast.Constant):
            continue
        code = _compile(argument)
        if code.co_names and entry.name not in code.co_names:
            eval(code, namespace)


def _expected(value: ast.expr, namespace: dict[str, Any]) -> bytes:
    code = _compile(value)
    if code.co_names or any(isinstance(constant, CodeType) for constant in code.co_consts):
        names = [node for node in ast.walk(value) if isinstance(node, ast.Name)]
        local = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        for node in names:
            if node.id not in local and not _is_common_knowledge(node.id, namespace):
                raise RefusedError(
                    f"its expected value uses `{node.id}`, which a response could read or define"
                )
    try:
        encoded = values.encode(eval(code, namespace), exact=True)
    except values.NotPlainError as error:
        raise RefusedError(f"its expected value is {error}; {_SHAPE}") from None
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


def _load_reference(source: str | None, namespace: dict[str, Any]) -> tuple[dict[str, Any], str | None]:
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
        syntax.compile_program(job.shown_tests)
    except Exception as error:
        raise RefusedError(f"the tests shown in its prompt do not compile: {describe_error(error)}") from None
    definition = syntax.find_definition(job.shown_tests, job.test_function, with_fingerprint=True)
    if definition is None or definition.owner:
        raise RefusedError(f"the tests shown in its prompt define no function {job.test_function}()")
    return definition.fingerprint
