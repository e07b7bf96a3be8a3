"""Finds the functions of a stdin program that are its solution, which a probe replaces.

Such a program has no entry point. Its solution is whatever its top-level code can reach, tests aside.
"""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from gradebox_runner.child.syntax import FUNCTIONS
from gradebox_runner.wire.jobs import Entry

_USUAL_NAMES = {"main", "solve"}  # these count even if only the tests call them
_FAKES_STREAMS = {"StringIO", "redirect_stdout", "patch"}
_READS_INPUT = {"input", "open", "read", "readline", "readlines"}


class Solution(NamedTuple):
    functions: list[Entry]
    whole: Entry | None  # the one that is the whole program: it reads all the input and prints the answer


def find(tree: ast.Module, test_function: str) -> Solution:
    definitions = {entry: node for entry, node in _definitions(tree) if not _is_test(node, test_function)}
    script = list(_script(tree.body))
    reached = _USUAL_NAMES.union(*map(_names, script))
    functions: list[Entry] = []
    while new := [entry for entry in definitions if (entry[0] or entry[1]) in reached]:
        functions += new
        reached = reached.union(*(_names(definitions.pop(entry)) for entry in new))
    return Solution(
        [entry for entry in functions if not entry[1].startswith("__")], _whole(tree, script, functions)
    )


def _whole(tree: ast.Module, script: list[ast.stmt], functions: list[Entry]) -> Entry | None:
    """The only function that the script starts, as in `main()` or `Thread(target=main).start()`."""
    calls = [node for statement in script for node in ast.walk(statement) if isinstance(node, ast.Call)]
    if any(_names(call.func) & {"print", "write", *_READS_INPUT} for call in calls):
        return None
    if any(isinstance(statement, (ast.For, ast.While)) for statement in script):
        return None
    named = set[str]().union(*map(_names, script))
    started = [
        (None, node.name)
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and node.name in named and (None, node.name) in functions
    ]
    return started[0] if len(started) == 1 else None


def _definitions(tree: ast.Module) -> Iterator[tuple[Entry, ast.FunctionDef | ast.AsyncFunctionDef]]:
    for node in tree.body:
        if isinstance(node, FUNCTIONS):
            yield (None, node.name), node
        elif isinstance(node, ast.ClassDef):
            yield from (((node.name, part.name), part) for part in node.body if isinstance(part, FUNCTIONS))


def _script(statements: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements that are not definitions, with those under a main guard."""
    for node in statements:
        if isinstance(node, ast.If) and "__name__" in _names(node.test):
            yield from _script(node.body)
        elif not isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            yield node


def _is_test(node: ast.FunctionDef | ast.AsyncFunctionDef, test_function: str) -> bool:
    return node.name == test_function or node.name.startswith("test_") or bool(_names(node) & _FAKES_STREAMS)


def _names(tree: ast.AST) -> set[str]:
    return {
        node.id if isinstance(node, ast.Name) else node.attr
        for node in ast.walk(tree)
        if isinstance(node, (ast.Name, ast.Attribute))
    }
