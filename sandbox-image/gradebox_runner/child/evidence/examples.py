"""Finds the inputs and expected values that are written out in test code."""

import ast
from collections.abc import Iterator
from itertools import islice

from gradebox_runner.child.evidence.literals import UNKNOWN, value_of
from gradebox_runner.child.evidence.source import children, last_name
from gradebox_runner.wire.evidence import (
    MAX_CALL_CHARACTERS,
    MAX_CALLS,
    MAX_EXAMPLES,
    Example,
    TestFacts,
    words,
)

_STAND_IN = "candidate"  # HumanEval's name for the entry point
_ASSERTED = {"assertTrue": "True", "assertFalse": "False", "assertIsNone": "None"}


def find(blocks: list[ast.Module], entry_names: list[str]) -> TestFacts:
    names = {*entry_names, _STAND_IN}
    found = list(islice((pair for block in blocks for pair in _in_block(block, names)), MAX_EXAMPLES))
    calls = (call for _, call in found if call and last_name(call.func) in (*entry_names[:1], _STAND_IN))
    texts = (_arguments_text(call) for call in islice(calls, MAX_CALLS))
    return TestFacts([example for example, _ in found], [text for text in texts if text])


def _arguments_text(call: ast.Call) -> str | None:
    try:
        text = ast.unparse(ast.Call(ast.Name(""), call.args, call.keywords))
    except (RecursionError, ValueError):
        return None
    return text if len(text) <= MAX_CALL_CHARACTERS else None


def _in_block(block: ast.Module, entry_names: set[str]) -> Iterator[tuple[Example, ast.Call | None]]:
    assigned: dict[str, ast.expr] = {}
    pending: list[ast.AST] = [block]
    while pending:  # in the order of the text, so that each name has its latest value
        node = pending.pop()
        call, expected = node, None
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                assigned[name] = value
            case (
                ast.For(target=ast.Tuple(), iter=table)
                | ast.Call(func=ast.Attribute(attr="parametrize"), args=[_, table, *_])
            ) if isinstance(rows := value_of(table, assigned), list):
                rows = [row for row in rows if row and isinstance(row, list)]
                yield from ((Example.of(row[:-1], words(row[-1])), None) for row in rows)
            case (
                ast.Compare(left=left, ops=[ast.Eq() | ast.Is()], comparators=[right])
                | ast.Call(
                    func=ast.Attribute(
                        attr="assertEqual" | "assertAlmostEqual" | "assertListEqual" | "assertIs"
                    ),
                    args=[left, right, *_],
                )
            ):
                call, other = (left, right) if _call_in(left, entry_names, assigned) else (right, left)
                known = value_of(other, assigned)
                expected = None if known is UNKNOWN else words(known)
            case ast.Assert(test=ast.UnaryOp(op=ast.Not(), operand=call)):
                expected = "False"
            case ast.Assert(test=call):
                expected = "True"
            case ast.Call(func=ast.Attribute(attr=method), args=[call, *_]) if method in _ASSERTED:
                expected = _ASSERTED[method]
        if found := _call_in(call, entry_names, assigned if call is not node else {}):
            given = (*found.args, *(keyword.value for keyword in found.keywords))
            yield Example.of([_argument(part, assigned) for part in given], expected), found
        elif not isinstance(node, (ast.List, ast.Tuple)):
            pending += reversed(children(node))


def _call_in(node: ast.AST, entry_names: set[str], assigned: dict[str, ast.expr]) -> ast.Call | None:
    """The call of an entry point that an expression is, or that its name was assigned."""
    node = assigned.get(node.id, node) if isinstance(node, ast.Name) else node
    return node if isinstance(node, ast.Call) and last_name(node.func) in entry_names else None


def _argument(node: ast.expr, assigned: dict[str, ast.expr]) -> object:
    """An argument's value, or `?`. For `tree_node([1, 2])` it is the list."""
    value = value_of(node.args[0] if isinstance(node, ast.Call) and len(node.args) == 1 else node, assigned)
    return "?" if value is UNKNOWN else value
