"""What can be read from a program without running it.

Nothing here recurses over the tree: `ast.NodeVisitor`, `ast.dump` and `ast.unparse` overflow on valid
code of a few hundred terms, and so does `compile()` when it is handed a tree instead of text.
"""

import __future__

import ast
import sys
import unicodedata
from collections.abc import Iterator
from itertools import accumulate
from types import CodeType
from typing import NamedTuple

FILENAME = "<program>"
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
CO_NEWLOCALS = 2  # set for a function, and not for the body of a class
_BLOCK_FIELDS = ("body", "handlers", "cases", "orelse", "finalbody")


class Definition(NamedTuple):
    """The last `def` of the test function."""

    first_line: int
    last_line: int
    owner: str | None  # the class whose method it is
    decorated: bool
    fingerprint: str | None


def compile_program(source: str, flags: int = 0) -> CodeType:
    code: CodeType = compile(source, FILENAME, "exec", flags, dont_inherit=True)
    return code


def parse(source: str) -> ast.Module:
    # Building the tree as Python objects can need a few more levels than compiling did.
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit * 10)
    try:
        return ast.parse(source)
    finally:
        sys.setrecursionlimit(limit)


def find_definition(source: str, program: CodeType, name: str, with_fingerprint: bool) -> Definition | None:
    # Python normalises identifiers, so text outside ASCII can spell the name without containing it.
    spelt = source if source.isascii() else unicodedata.normalize("NFKC", source)
    parts = spelt.split("def")[1:] if name in spelt else ()
    defs = 0
    for at, part in enumerate(parts):
        rest = part.lstrip(" \t\f\n\\")
        # The name may itself hold "def", and so reach into the next parts.
        defs += rest != part and "def".join([rest, *parts[at + 1 : at + 1 + name.count("def")]]).startswith(
            name
        )
    if not defs:
        return None
    if defs == 1 and not with_fingerprint and (plain := _find_plain(source, program, name)):
        return plain
    return find_in_tree(source, program, name, with_fingerprint)


def _find_plain(source: str, program: CodeType, name: str) -> Definition | None:
    """Spares the usual program a second parse. Its only such `def` must be undecorated and not dead code."""
    for parent, code, owner in _functions(program, name):
        line = source.split("\n")[code.co_firstlineno - 1]
        indent = len(line) - len(line.lstrip(" \t"))
        if line.startswith(f"def {name}(", indent) and hasattr(parent, "co_positions"):  # since Python 3.11
            start = (code.co_firstlineno, indent)
            ends = [end or 0 for first, end, column, _ in parent.co_positions() if (first, column) == start]
            return Definition(code.co_firstlineno, max(ends), owner, False, None) if ends else None
    return None


def find_in_tree(source: str, program: CodeType, name: str, with_fingerprint: bool) -> Definition | None:
    try:
        tree = parse(source)
    except Exception:
        return _find_in_code(program, name)
    found = [
        (node, owner)
        for node, owner in _statements(tree)
        if isinstance(node, FUNCTIONS) and node.name == name
    ]
    if not found:
        return None
    node, owner = max(found, key=lambda pair: pair[0].lineno)
    fingerprint = _fingerprint(node) if with_fingerprint else None
    return Definition(*_lines(node), owner, bool(node.decorator_list), fingerprint)


def _find_in_code(program: CodeType, name: str) -> Definition | None:
    """For a program that compiles but is too deep or too large for `ast`: it must not hide its override."""
    found = [
        Definition(code.co_firstlineno, max(line or 0 for _, _, line in code.co_lines()), owner, False, None)
        for _, code, owner in _functions(program, name)
    ]
    return max(found, key=lambda definition: definition.first_line, default=None)


def _functions(program: CodeType, name: str) -> Iterator[tuple[CodeType, CodeType, str | None]]:
    """Each compiled function of this name, after the code that defines it and before its class."""
    pending = [program]
    for parent in pending:
        in_class = parent is not program and not parent.co_flags & CO_NEWLOCALS
        for code in parent.co_consts:
            if isinstance(code, CodeType):
                pending.append(code)
                if code.co_name == name and code.co_flags & CO_NEWLOCALS:
                    yield parent, code, parent.co_name if in_class else None


def find_binding(source: str, name: str, bound_line: int) -> tuple[int, int] | None:
    """The lines of the last statement that assigns or imports `name`, else of the one at `bound_line`."""
    tree = parse(source)
    binders = [
        node
        for node, _ in _statements(tree)
        if (isinstance(node, ast.ClassDef) and node.name == name)
        or (not hasattr(node, "body") and any(_binds(part, name) for part in ast.walk(node)))
    ] or [node for node in tree.body if _lines(node)[0] <= bound_line <= _lines(node)[1]]
    return max(map(_lines, binders), default=None)


def _binds(node: ast.AST, name: str) -> bool:
    match node:
        case ast.Name(id=bound, ctx=ast.Store()) | ast.Attribute(attr=bound, ctx=ast.Store()):
            return bound == name
        case ast.alias():
            return (node.asname or node.name) == name
        case ast.Constant(value=str(key)) | ast.keyword(arg=str(key)):  # globals()[...], setattr, update
            return key == name
    return False


def compile_each_statement(source: str) -> list[CodeType]:
    """The program's top-level statements, to be run one by one."""
    tree = parse(source)
    data = source.encode()  # ast counts columns in bytes
    line_starts = [0, *accumulate(map(len, data.splitlines(keepends=True)))]
    compiled = []
    start = flags = 0
    for node in tree.body:
        end = line_starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)
        code = compile_program(data[start:end].lstrip(b" \t\f\n;\\").decode(), flags)
        flags |= code.co_flags & __future__.annotations.compiler_flag
        compiled.append(code)
        start = end
    return compiled


def _statements(tree: ast.Module) -> Iterator[tuple[ast.stmt, str | None]]:
    """Every statement at any depth, with the class in whose own scope it stands."""
    pending: list[tuple[ast.AST, str | None]] = [(tree, None)]
    while pending:
        node, owner = pending.pop()
        if isinstance(node, ast.stmt):
            yield node, owner
        if isinstance(node, ast.ClassDef):
            owner = node.name
        elif isinstance(node, FUNCTIONS):
            owner = None
        for field in _BLOCK_FIELDS:
            for child in getattr(node, field, ()):
                pending.append((child, owner))


def _lines(node: ast.stmt) -> tuple[int, int]:
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    return first, node.end_lineno or node.lineno


def _fingerprint(tree: ast.AST) -> str:
    """Equal for two trees that differ only in layout, quotes and comments."""
    import hashlib  # loads OpenSSL, which most checks have no use for

    digest = hashlib.sha256()
    for node in ast.walk(tree):
        fields = [
            [_shape(part) for part in value] if isinstance(value, list) else _shape(value)
            for _, value in ast.iter_fields(node)
        ]
        digest.update(ascii((type(node).__name__, fields)).encode())
    return digest.hexdigest()


def _shape(value: object) -> object:
    if isinstance(value, ast.AST):
        return ()
    return (hex(value),) if type(value) is int else value  # a long int has no decimal repr
