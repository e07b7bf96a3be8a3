"""Reads a problem's test code: its single tests, the names that they need, and what they call."""

import ast
import builtins
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple


class EntryPoint(NamedTuple):
    owner: str | None  # Solution in Solution().f(...)
    name: str

    @property
    def root(self) -> str:
        return self.owner or self.name

    @property
    def source(self) -> str:
        return f"{self.owner}().{self.name}" if self.owner else self.name


def single_tests(block: ast.Module, entry: EntryPoint) -> list[ast.Module]:
    """A block is one test. An uncalled `check(candidate)` is called, or taken apart if all asserts."""
    check = uncalled_check(block)
    if check is None:
        return [block]
    statements = [statement for statement in check.body if not _does_nothing(statement)]
    others = [statement for statement in block.body if statement is not check and not _is_metadata(statement)]
    if others or not all(isinstance(statement, ast.Assert) for statement in statements):
        return [ast.Module([*block.body, *ast.parse(f"check({entry.source})").body], [])]
    _replace_name(statements, check.args.args[0].arg, ast.parse(entry.source, mode="eval").body)
    return [ast.Module([statement], []) for statement in statements]


def uncalled_check(block: ast.Module) -> ast.FunctionDef | None:
    for node in block.body:
        if isinstance(node, ast.FunctionDef) and node.name == "check" and len(node.args.args) == 1:
            rest = (statement for statement in block.body if statement is not node)
            return None if any(name.id == "check" for name in names_in(rest)) else node
    return None


def _does_nothing(statement: ast.stmt) -> bool:
    match statement:
        case ast.Pass() | ast.Expr(value=ast.Constant()) | ast.Assert(test=ast.Constant(value=True)):
            return True
    return False


def _is_metadata(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign(targets=[ast.Name(id="METADATA")]):  # HumanEval's
            return True
    return _does_nothing(statement)


def _replace_name(statements: list[ast.stmt], name: str, replacement: ast.expr) -> None:
    def swapped(node: object) -> object:
        return replacement if isinstance(node, ast.Name) and node.id == name else node

    for node in list(_walk(statements)):
        for field, value in ast.iter_fields(node):
            setattr(node, field, list(map(swapped, value)) if isinstance(value, list) else swapped(value))


def _walk(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """`ast.walk`, but for constants, which are most of a test."""
    pending = list(roots)
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, (ast.List, ast.Tuple)):
            pending += [member for member in node.elts if type(member) is not ast.Constant]
        else:
            pending += ast.iter_child_nodes(node)


def names_in(roots: Iterable[ast.AST]) -> Iterator[ast.Name]:
    return (node for node in _walk(roots) if isinstance(node, ast.Name))


def free_names(roots: Iterable[ast.AST]) -> set[str]:
    """Names that the code reads and nowhere binds."""
    read, bound = set(), set[Any]()
    for node in _walk(roots):
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                read.add(name)
            case ast.alias(name="*"):
                return set()
            case ast.alias():
                bound.add((node.asname or node.name).partition(".")[0])
            case ast.Name(id=name) | ast.arg(arg=name):
                bound.add(name)
            case _:
                bound.add(getattr(node, "name", None))  # a def, a class, an except or a pattern
    return read - bound


def undefined_names(roots: Iterable[ast.AST], namespace: dict[str, Any]) -> set[str]:
    return {name for name in free_names(roots) if name not in namespace and not hasattr(builtins, name)}


def callee(call: ast.Call) -> EntryPoint | None:
    match call.func:
        case ast.Name(id=name):
            return EntryPoint(None, name)
        case ast.Attribute(value=ast.Call(func=ast.Name(id=owner)) | ast.Name(id=owner), attr=name):
            return EntryPoint(owner, name)
    return None


def find_entry_point(
    named: str | None, blocks: list[ast.Module], namespace: dict[str, Any]
) -> EntryPoint | None:
    """The one that is named, else what the tests call and only a response can define."""
    owner, _, name = (part.strip() for part in (named or "").rpartition("."))
    if owner:
        return EntryPoint(owner.partition("(")[0], name)
    calls = [entry for node in _walk(blocks[:1]) if isinstance(node, ast.Call) and (entry := callee(node))]
    # A lower-case owner is a result or a module: f(x).count(1), math.gcd(a, b).
    methods = [entry for entry in calls if entry.owner and entry.owner[0].isupper()]
    if name:
        return next((entry for entry in methods if entry.name == name), EntryPoint(None, name))
    undefined = undefined_names(blocks, namespace)
    if len(undefined) != 1:
        return None
    return next((entry for entry in methods if entry.owner in undefined), EntryPoint(None, min(undefined)))
