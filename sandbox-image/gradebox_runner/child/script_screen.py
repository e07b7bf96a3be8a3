"""Whether a stdin program can leave anything behind, or notice that its streams are in memory.

To do either it has to set an attribute of something that is not its own, or reach something with state: `os`,
`random`, `open`, `sys.modules`. So it may import only a few modules, and use only what is listed here of them
and of the builtins. `stateless.py` does the same for a function's checks. A wrong "no" only costs time.
"""

import ast
import builtins
import io
import sys
import types
from collections import Counter, OrderedDict, defaultdict, deque

from gradebox_runner.child import implicit_imports
from gradebox_runner.child.stateless import harmless_objects

_OF_SYS = "stdin stdout stderr exit maxsize setrecursionlimit"
_OF_STREAMS = "buffer flush read readline readlines write writelines"
_OF_THREADING = ("Thread", "stack_size")
_MORE_BUILTINS = "bytearray callable exit hash input object quit super type SystemExit __name__"
_OTHERS = "cache_clear from_iterable namedtuple start __init__"
_VALUE_TYPES = (
    Counter,
    OrderedDict,
    defaultdict,
    deque,
    bytearray,
    bytes,
    complex,
    float,
    int,
    list,
    set,
    str,
)
_STARRED_SAFELY = frozenset({"bisect", "collections", "heapq", "itertools", "math"})

_OBJECTS = [*harmless_objects(), ("sys", sys)]
_MODULES = frozenset(name for name, value in _OBJECTS if isinstance(value, types.ModuleType))
_HARMLESS = frozenset(
    {name for name, _ in _OBJECTS}
    | {name for kind in _VALUE_TYPES for name in dir(kind) if not name.startswith("_")}
    | {*f"{_OF_SYS} {_OF_STREAMS} {_MORE_BUILTINS} {_OTHERS}".split()}
)
# An attribute that means nothing on any object within the program's reach can only be its own.
_HOLDERS = (*(value for _, value in _OBJECTS), type, types.GeneratorType, io.TextIOWrapper, io.BufferedReader)
_BARRED_ATTRIBUTES = frozenset(name for holder in _HOLDERS for name in dir(holder)) - _HARMLESS


def admits(tree: ast.Module, with_implicit_imports: bool) -> bool:
    nodes = list(ast.walk(tree))
    names = [node for node in nodes if type(node) is ast.Name]
    foreign = {name.id for name in names} - _HARMLESS
    if any(name.startswith("__") or hasattr(builtins, name) for name in foreign - {"_", "__", "___"}):
        return False
    if any(name.id == "self" and type(name.ctx) is ast.Store for name in names):
        return False
    if with_implicit_imports:
        own = {name.id for name in names if type(name.ctx) is ast.Store}
        own |= {node.arg for node in nodes if type(node) is ast.arg}
        own |= {node.name for node in nodes if isinstance(node, (ast.FunctionDef, ast.ClassDef))}
        if any(map(implicit_imports.provides, foreign - own)):
            return False
    return all(map(_is_harmless, nodes))


def _is_harmless(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(value=ast.Name(id="self"), attr=name):
            return not name.startswith("__")
        case ast.Attribute(value=ast.Name(id="threading"), attr=name, ctx=ast.Load()):
            return name in _OF_THREADING
        case ast.Attribute(attr=name, ctx=ast.Load()):
            return name in _HARMLESS or not (name in _BARRED_ATTRIBUTES or name.startswith("_"))
        case ast.Attribute() | ast.MatchClass():  # a class pattern reads attributes too
            return False
        case ast.alias(asname="self"):
            return False
        case ast.Import(names=aliases):
            return all(
                alias.name in _MODULES or (alias.name, alias.asname) == ("threading", None)
                for alias in aliases
            )
        case ast.ImportFrom(module="threading", names=aliases):
            return all(alias.name in _OF_THREADING for alias in aliases)
        case ast.ImportFrom(module=module, names=[ast.alias(name="*")]):
            return module in _STARRED_SAFELY
        case ast.ImportFrom(module=module, names=aliases):
            return module in _MODULES and all(alias.name in _HARMLESS for alias in aliases)
    return True
