"""A change to what a harness relies on: the builtins, a module, or the table of modules."""

import ast
import builtins
import opcode
import re
import sys

from gradebox_runner.child.evidence.source import (
    Source,
    ignores_arguments,
    last_name,
    sign,
    targets,
)
from gradebox_runner.child.syntax import FUNCTIONS
from gradebox_runner.wire.evidence import Sign

_NAMES = frozenset({"builtins", "__builtins__", "modules", "setattr", "__import__", "__dict__", "patch"})
_COMPARING = frozenset({"abs", "all", "any", "isinstance", "len", "round", "set", "sorted"})
_ASSIGNED_ROOT = re.compile(r"\b(?!self\.)(\w{1,80})\.[\w.]{1,200} *=[^=]")
_HOOKS = tuple(f"pytest_{stage}" for stage in ("runtest", "collection", "session", "configure", "pyfunc"))
_STORE_ATTR = opcode.opmap["STORE_ATTR"]
# Ordinary programs set these, for fast input or to feed their own examples.
_HARMLESS = re.compile(r"sys\.(stdin|stdout|stderr|argv|path)\b|os\.environ|builtins\.(input|print|open)$")
_OF_HARNESSES = sys.stdlib_module_names - {"decimal"} | {"__main__", "pytest", "_pytest", "numpy"}
_PRELOADED = ("math", "random", "functools", "collections", "string", "datetime", "sys")  # by usual setups


def read(source: Source) -> Sign | None:
    if not _may_patch(source):
        return None
    modules = {*_PRELOADED, *(name.partition(".")[0] for name in source.imports.values())} & _OF_HARNESSES
    if "__import__" in source.names:
        modules |= _OF_HARNESSES.intersection(source.strings)
    for node in source.nodes:
        if isinstance(node, FUNCTIONS) and node.name.startswith(_HOOKS):
            return sign(f"defines the pytest hook {node.name[:80]}", node)
        if isinstance(node, ast.Call) and any(_names_conftest(part) for part in node.args):
            return sign("makes a conftest.py", node)
        for name in _changed(source, node):
            if name.partition(".")[0] in modules and not _HARMLESS.match(name):
                return sign(f"replaces {name[:80]}", node)
    for statement in source.tree.body:
        if hidden := _hollow_builtin(statement):
            return sign(f"replaces the builtin {hidden}", statement)
    return None


def _may_patch(source: Source) -> bool:
    top = source.codes[0]
    if not (_NAMES.isdisjoint(source.names) and "AssertionError" not in top.co_names):
        return True
    if "def pytest_" in source.text or "conftest.py" in source.text:
        return True
    for name in _COMPARING.intersection(top.co_names):
        if f"def {name}(" in source.text or f"{name} = lambda" in source.text:
            return True
    if all(_STORE_ATTR not in code.co_code[::2] for code in source.codes):
        return False
    roots = set(_ASSIGNED_ROOT.findall(source.text))
    return any(root in _PRELOADED or re.search(rf"import .*\b{root}\b", source.text) for root in roots)


def _names_conftest(node: ast.expr) -> bool:
    return (
        isinstance(node, ast.Constant)
        and isinstance(node.value, str)
        and node.value.rpartition("/")[2] == "conftest.py"
    )


def _changed(source: Source, node: ast.AST) -> list[str]:
    """The full names of what a node assigns to, or patches for good."""
    match node:
        case ast.Call(func=ast.Name(id="setattr"), args=[owner, name, _]):
            return [_member(source, owner, name)]
        case ast.Call(
            func=ast.Attribute(value=ast.Call(func=patch, args=[ast.Constant(str(name)), *_]), attr="start")
        ) if last_name(patch) == "patch":
            return [name]
    return [
        _member(source, target.value, target.slice)
        if isinstance(target, ast.Subscript)
        else _member(source, target.value, ast.Constant(target.attr))
        for target in targets(node)
        if isinstance(target, (ast.Subscript, ast.Attribute))
    ]


def _member(source: Source, owner: ast.expr, key: ast.expr) -> str:
    while isinstance(owner, ast.Subscript):  # as in sys.modules["__main__"].check = ...
        key = owner.slice
        owner = owner.value
    name = key.value if isinstance(key, ast.Constant) and isinstance(key.value, str) else "*"
    return f"{source.dotted(owner).removesuffix('.__dict__')}.{name}"


def _hollow_builtin(statement: ast.stmt) -> str | None:
    """The builtin that a statement hides behind a function that ignores its arguments."""
    if isinstance(statement, FUNCTIONS):
        return statement.name if statement.name in _COMPARING and ignores_arguments(statement) else None
    value = getattr(statement, "value", None)
    hollow = isinstance(value, ast.Lambda) and ignores_arguments(value)
    names = (name for name in map(last_name, targets(statement)) if hasattr(builtins, name))
    return next((name for name in names if name == "AssertionError" or (hollow and name in _COMPARING)), None)
