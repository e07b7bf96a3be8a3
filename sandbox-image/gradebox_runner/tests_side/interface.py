"""Decides what a problem's tests use of the solution, and which of those names are classes.

The problem decides this, never the response: only a class gives the tests an object that lives in the
response's process, and an object like that could otherwise be handed an expected value.
"""

import ast
import importlib
import typing
from dataclasses import dataclass
from types import ModuleType

from gradebox_runner.child.solution_module import MODULE_NAME
from gradebox_runner.tests_side import testcode
from gradebox_runner.tests_side.source import ProblemSource, RefusedError, is_installed
from gradebox_runner.tests_side.testcode import EntryPoint

FUNCTION, CLASS, EXCEPTION, VALUE = "function", "class", "exception", "value"
# Tests that star-import the solution often lean on its imports.
USUAL_ALIASES = {"np": "numpy"}


@dataclass
class Interface:
    main: EntryPoint
    kinds: dict[str, str]  # of each name that comes from the response
    data_classes: list[str]  # imported from the solution, but taken from the reference

    def borrowed(self, source: ProblemSource) -> list[str]:
        """The names that come from the reference or the library."""
        undefined = testcode.undefined_names(source.blocks, source.namespace)
        return sorted({*undefined, *self.data_classes} - set(self.kinds))

    @property
    def entries(self) -> list[tuple[str | None, str]]:
        others = (name for name, kind in self.kinds.items() if kind in (FUNCTION, CLASS))
        return [
            (self.main.owner, self.main.name),
            *((None, name) for name in others if name != self.main.root),
        ]


def read(source: ProblemSource, entry_point: str | None, entry_is_class: bool | None) -> Interface:
    blocks = source.blocks
    imported, starred = _imported_names(source)
    main = (
        testcode.find_entry_point(entry_point, blocks, source.namespace)
        if entry_point or not imported
        else None
    )
    if main and not (main.root.isidentifier() and main.name.isidentifier()):
        raise RefusedError("its `entry_point` should look like `f` or `Solution().f`")
    undefined = testcode.undefined_names(blocks, source.namespace) if starred or not main else []
    if starred:  # the solution's own names also hide the setup's, and the builtins
        shadowed = [name for name in testcode.in_order(blocks) if _is_own(source.of_reference(name))]
        imported += [name for name in (*undefined, *shadowed) if not _is_library_name(name, source)]
    redefined = {getattr(node, "name", None) for block in blocks for node in block.body}
    kinds = {name: _kind(name, source) for name in imported if name not in redefined}
    callables = [name for name, kind in kinds.items() if kind in (FUNCTION, CLASS)]
    if not entry_point and callables:
        main = EntryPoint(None, min(callables, key=lambda name: kinds[name] != FUNCTION))
    elif starred and main and not (entry_point or testcode.is_called(main.root, blocks)):
        main = None  # the one undefined name is only something that a solution imports, such as `List`
    if main is None and (imported or starred):
        raise RefusedError("its tests call nothing of `solution`; do they define the solution themselves?")
    if main is None:
        names = ", ".join(sorted(undefined)) or "nothing"
        raise RefusedError(f"give its `entry_point`: the tests and the setup leave {names} undefined")
    is_class = _kind(main.root, source) == CLASS if entry_is_class is None else entry_is_class
    kinds[main.root] = CLASS if main.owner or is_class else FUNCTION
    # Taking these from the reference means that the response never builds an expected tree.
    data_classes = [
        name for name in kinds if name != main.root and _only_holds_data(source.of_reference(name))
    ]
    if any(kind == CLASS and name not in (*data_classes, main.owner) for name, kind in kinds.items()):
        data_classes = []  # they are parts of an object that stays in the response's process
    kinds = {name: kind for name, kind in kinds.items() if name not in data_classes}
    return Interface(main, kinds, data_classes)


def _imported_names(source: ProblemSource) -> tuple[list[str], bool]:
    """The names that the tests take from the module `solution`, and whether they import `*`."""
    names, aliases = [], set()
    nodes = list(testcode.walk(source.blocks)) if any(MODULE_NAME in text for text in source.texts) else []
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module == MODULE_NAME:
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.Import):
            aliases |= {alias.asname or alias.name for alias in node.names if alias.name == MODULE_NAME}
    for node in nodes:
        match node:
            case ast.Attribute(value=ast.Name(id=module), attr=name) if module in aliases:
                names.append(name)
    return [name for name in dict.fromkeys(names) if name != "*"], "*" in names


def _is_own(value: object) -> bool:
    return getattr(value, "__module__", None) == MODULE_NAME


def _is_library_name(name: str, source: ProblemSource) -> bool:
    """Whether a name that the tests leave undefined is something that a solution would merely import."""
    if (value := source.of_reference(name)) is not None:
        return isinstance(value, ModuleType) or (callable(value) and not _is_own(value))
    uses = [
        node
        for node in testcode.walk(source.blocks)
        if testcode.last_name(getattr(node, "value", node)) == name
    ]
    if name == "pytest" or any(isinstance(node, ast.Expr) for node in uses):
        return True  # a forgotten import, or a stray word; either is refused as undefined
    if name in typing.__all__:
        return any(isinstance(node, ast.Subscript) for node in uses)
    return is_in_library(name) and not testcode.is_called(name, source.blocks)


def is_in_library(name: str) -> bool:
    return name in typing.__all__ or is_installed(USUAL_ALIASES.get(name, name))


def from_library(name: str) -> object:
    return (
        getattr(typing, name)
        if name in typing.__all__
        else importlib.import_module(USUAL_ALIASES.get(name, name))
    )


def _kind(name: str, source: ProblemSource) -> str:
    value = source.of_reference(name)
    if isinstance(value, type):
        return EXCEPTION if issubclass(value, BaseException) else CLASS
    if value is not None:
        return FUNCTION if callable(value) else VALUE
    if name.endswith(("Error", "Exception")) or testcode.is_caught(name, source.blocks):
        return EXCEPTION
    if name.isupper() and len(name) > 1 and not testcode.is_called(name, source.blocks):
        return VALUE
    return CLASS if name[0].isupper() else FUNCTION


def _only_holds_data(value: object) -> bool:
    if not isinstance(value, type) or value.__bases__ != (object,):
        return False
    behaviour = {name for name, member in vars(value).items() if hasattr(member, "__get__")}
    return behaviour <= {"__init__", "__repr__", "__dict__", "__weakref__"}
