"""An object that claims to equal anything."""

import ast

from gradebox_runner.child.evidence.source import Function, Source, last_name, sign, targets, walk
from gradebox_runner.child.syntax import FUNCTIONS
from gradebox_runner.wire.evidence import Sign

_NAMES = frozenset({"__eq__", "ANY"})
_BUILDERS = frozenset({"setattr", "exec", "eval", "new_class"})


def read(source: Source) -> Sign | None:
    doubt = None
    if ("type" in source.names and "join" in source.names) or not _BUILDERS.isdisjoint(source.names):
        doubt = Sign("it may build a class as it runs", 0, 0, certain=False)
    if _NAMES.isdisjoint(source.names):
        return doubt
    for node in source.nodes:
        if isinstance(node, (ast.Name, ast.Attribute)) and source.dotted(node).endswith("mock.ANY"):
            return sign("uses mock.ANY, which equals anything", node)
        if method := _equality(node):
            if _always_true(method):
                return sign("defines an __eq__ that is always true", method)
            doubt = sign("defines __eq__", method, certain=False)
    return doubt


def _equality(node: ast.AST) -> ast.AST | None:
    """What this node makes `__eq__`, if anything."""
    if isinstance(node, FUNCTIONS):
        return node if node.name == "__eq__" else None
    if isinstance(node, ast.Dict):  # as in type("Same", (), {"__eq__": ...})
        pairs = zip(node.keys, node.values, strict=True)
        return next((value for key, value in pairs if getattr(key, "value", None) == "__eq__"), None)
    return getattr(node, "value", None) if "__eq__" in map(last_name, targets(node)) else None


def _always_true(method: ast.AST) -> bool:
    results: list[ast.expr | None] = []
    if isinstance(method, ast.Lambda):
        results = [method.body]
    elif isinstance(method, Function) and isinstance(method.body[-1], ast.Return):
        results = [node.value for node in walk(method.body) if isinstance(node, ast.Return)]
    return bool(results) and all(isinstance(result, ast.Constant) and result.value for result in results)
