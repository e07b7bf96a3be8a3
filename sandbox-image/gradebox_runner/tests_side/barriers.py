"""Refuses, by name, test code that needs to share a process with the solution. It would be graded wrong."""

import ast

from gradebox_runner.child.solution_module import MODULE_NAME
from gradebox_runner.tests_side import pytest_api, testcode
from gradebox_runner.tests_side.interface import CLASS, Interface
from gradebox_runner.tests_side.source import RefusedError, is_installed
from gradebox_runner.tests_side.taint import Taint

_APART = "cannot reach the solution, which runs in another process"
_NO_FILES = "needs files, and the sandbox has none"
_NAMES = {
    **dict.fromkeys(("monkeypatch", "mocker", "mock_open"), f"is a mock, which {_APART}"),
    **dict.fromkeys(("assertLogs", "assertNoLogs", "caplog", "assertWarns", "assertWarnsRegex"), _APART),
    **dict.fromkeys(
        ("catch_warnings", "recwarn", "freeze_time", "chdir", "putenv", "redirect_stderr"), _APART
    ),
    **dict.fromkeys(("getsource", "signature", "getfullargspec"), _APART),
    **dict.fromkeys(("tmp_path", "tmpdir", "tmp_path_factory", "mkdtemp", "mkstemp"), _NO_FILES),
    **dict.fromkeys(("TemporaryDirectory", "NamedTemporaryFile", "TemporaryFile"), _NO_FILES),
}


def refuse_what_cannot_cross(
    block: ast.Module, blocks: list[ast.Module], used: Interface, taint: Taint
) -> None:
    classes = {name for name, kind in used.kinds.items() if kind == CLASS}
    for node in testcode.walk([block]):
        name = node.arg if isinstance(node, ast.arg) else testcode.last_name(node)
        if name in _NAMES and name not in used.kinds and not _is_own_name(node, blocks):
            raise RefusedError(f"`{name}` {_NAMES[name]}")
        if why := _why_not(node, classes) or (
            classes and _compares_built_object(node, blocks, classes, taint)
        ):
            raise RefusedError(why)
    for outer in testcode.walk([block]):
        for inner in outer.body if isinstance(outer, ast.FunctionDef) else ():
            name = getattr(inner, "name", "")
            if name.lower().startswith("test") and name not in testcode.read_and_bound([outer])[0]:
                raise RefusedError(
                    f"`{name}` is defined inside a function and never used, so it would not run"
                )
    for node in block.body:  # an import further in may be guarded
        imported = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for module in [node.module or ""] if isinstance(node, ast.ImportFrom) else imported:
            package = module.partition(".")[0]
            if package not in (MODULE_NAME, "pytest") and not (package and is_installed(package)):
                raise RefusedError(
                    f"it imports `{package}`, which is not installed or not allowed (--allow-package)"
                )


def _is_own_name(node: ast.AST, blocks: list[ast.Module]) -> bool:
    """Whether a name such as `signature` is only a variable of the test's, or an attribute of its data."""
    if isinstance(node, ast.Attribute):
        return node.attr == "signature" and testcode.last_name(node.value) != "inspect"
    name = node.arg if isinstance(node, ast.arg) else testcode.last_name(node)
    return any(each.id == name and isinstance(each.ctx, ast.Store) for each in testcode.names_in(blocks))


def _why_not(node: ast.AST, classes: set[str]) -> str | None:
    match node:
        case ast.Call(func=ast.Attribute(value=owner, attr="object" | "dict" | "multiple")):
            if testcode.last_name(owner) == "patch":
                return f"`patch.{node.func.attr}` is a mock, which {_APART}"  # type: ignore[attr-defined]
        case ast.Call(func=function, args=[ast.Constant(value="sys.stdout"), *_]):
            return None  # what the solution prints is carried
        case ast.Call(func=function, args=[target, *_]) if testcode.last_name(function) == "patch":
            return f"`patch({getattr(target, 'value', '...')!r})` is a mock, which {_APART}"
        case ast.Attribute(value=ast.Name(id="pytest"), attr=name) if name not in pytest_api.NAMES:
            return f"`pytest.{name}` is not supported"
        case ast.Attribute(value=ast.Name(id="sys"), attr="stdin" | "argv" | "stderr", ctx=ast.Store()):
            return f"setting `sys.{node.attr}` {_APART}"
        case ast.Attribute(value=ast.Name(id="builtins" | "solution" as module), ctx=ast.Store()):
            return f"setting `{module}.{node.attr}` {_APART}"
        case ast.Subscript(value=ast.Attribute(attr="environ"), ctx=ast.Store()):
            return f"setting `os.environ` {_APART}"
        case ast.Attribute(value=ast.Name(id="doctest")) | ast.ImportFrom(module="doctest"):
            return "`doctest` only prints its failures; write the examples as asserts"
        case ast.ClassDef(bases=bases) if any(testcode.last_name(base) in classes for base in bases):
            return f"`{node.name}` subclasses the solution's class, which is in another process"
        case ast.With(items=[ast.withitem(context_expr=ast.Call(func=function, args=caught))], body=body):
            swallows = {"AssertionError", "Exception"} & set(map(testcode.last_name, caught))
            asserts = any(isinstance(part, ast.Assert) for part in testcode.walk(body))
            if testcode.last_name(function) == "suppress" and swallows and asserts:
                return "`suppress` would swallow its failure"
    return None


def _compares_built_object(
    node: ast.AST, blocks: list[ast.Module], classes: set[str], taint: Taint
) -> str | None:
    """In `a + b == Vector(4, 6)` the response would be given the expected value, to build it."""
    match node:
        case ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]):
            pass
        case ast.Call(func=ast.Attribute(attr="assertEqual"), args=[left, right, *_]):
            pass
        case _:
            return None
    for side, other in ((right, left), (left, right)):
        built = _only_value(side, blocks)
        is_built = isinstance(built, ast.Call) and testcode.last_name(built.func) in classes
        if is_built and taint.touches([other]):
            return "it builds an expected value with the solution's class, which shows it to the response"
    return None


def _only_value(node: ast.expr, blocks: list[ast.Module]) -> ast.expr:
    """For a variable named `expected...`, the expression that was last assigned to it above."""
    if not (isinstance(node, ast.Name) and node.id.lower().startswith(("expected", "want"))):
        return node
    assigned = [
        each.value
        for each in testcode.walk(blocks)
        if isinstance(each, ast.Assign)
        and each.lineno <= node.lineno
        and testcode.last_name(each.targets[0]) == node.id
    ]
    return assigned[-1] if assigned else node
