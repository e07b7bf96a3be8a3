"""Whether code can leave anything behind outside its own namespace, decided from its compiled form.

To do that a program has to set an attribute, leave a generator paused, or name something that has state or
leads to it: `sys`, `random`, `setattr`, `__class__`, `gi_frame`. So every name that means anything in the
modules and types within its reach is barred, except those listed here as harmless. A name that means nothing
there can only be the program's own. A wrong "no" costs a fork or two, so the lists are short.
"""

import builtins
import opcode
import sys
import types
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType
from typing import Any

from gradebox_runner.child.preloaded import PRELOADED
from gradebox_runner.child.solution_module import MODULE_NAME

_WHOLE_MODULES = ("bisect", "heapq", "itertools", "math")
_PARTS_OF_MODULES = {
    "builtins": """abs all any bin bool bytes chr classmethod complex dict divmod enumerate filter float
        format frozenset hex int isinstance iter len list map max min next oct ord pow print range repr
        reversed round set slice sorted staticmethod str sum tuple zip""",
    "collections": "Counter OrderedDict defaultdict deque",
    "copy": "copy deepcopy",
    "functools": "cache cmp_to_key lru_cache reduce",
    "operator": "abs add and_ index itemgetter mul or_ pow sub xor",
    "string": "ascii_letters ascii_lowercase ascii_uppercase digits",
    "typing": "Any Callable Counter Deque Dict Iterable List Optional OrderedDict Set Tuple Union",
}
_VALUE_TYPES = (Counter, OrderedDict, defaultdict, deque, bytes, float, int, list, set, str)
# What a class body binds and a main guard reads. Any other name that starts with `_` is barred.
_DUNDERS = (
    *("__doc__", "__module__", "__name__", "__qualname__"),
    *("__classdictcell__", "__firstlineno__", "__static_attributes__"),  # in newer Pythons
)
_OF_EVERY_CLASS = ("__dict__", "__weakref__", "__static_attributes__")
_CAN_PAUSE = 0x20 | 0x80 | 0x200  # the flags of a generator, a coroutine and an async generator
_SCALARS = (bool, int, float, str, bytes, type(None))


def _opcodes(*names: str) -> frozenset[int]:
    return frozenset(opcode.opmap[name] for name in names)


# A class pattern reads attributes that no name shows.
_BARRED_IN_SETUP = _opcodes("MATCH_CLASS", "STORE_GLOBAL", "DELETE_GLOBAL")
_BARRED_IN_PROGRAM = _BARRED_IN_SETUP | _opcodes("STORE_ATTR", "DELETE_ATTR")


def harmless_objects() -> Iterator[tuple[str, object]]:
    for name in (*_WHOLE_MODULES, *_PARTS_OF_MODULES):
        module = __import__(name)
        if module is not builtins:
            yield name, module
        for part in _PARTS_OF_MODULES.get(name, "").split() or _public(module):
            yield part, getattr(module, part)
    for name, value in vars(builtins).items():
        if isinstance(value, type) and issubclass(value, Exception):
            yield name, value


class StateScreen:
    """Built once, in the fork server. `packages` are those that a program may import."""

    def __init__(self, packages: Iterable[str]) -> None:
        pairs = list(harmless_objects())
        self._harmless_ids = {id(value) for _, value in pairs}
        harmless = {*dict(pairs), *_DUNDERS, *(n for kind in _VALUE_TYPES for n in _public(kind))}
        holders = [builtins, *vars(types).values(), *(value for _, value in pairs)]
        holders += map(__import__, PRELOADED)
        meaningful = {name for holder in holders for part in (holder, type(holder)) for name in dir(part)}
        # A module may make some of its names only when they are asked for.
        meaningful.update(*(getattr(sys.modules[name], "__all__", ()) for name in PRELOADED))
        self._barred = frozenset(
            {*meaningful, *sys.stdlib_module_names, *sys.modules, *packages, MODULE_NAME} - harmless
        )

    def admits_program(self, program: CodeType) -> bool:
        return self._admit(program, _BARRED_IN_PROGRAM)

    def admits_setup(self, namespace: dict[str, Any]) -> bool:
        """Whether nothing that the setup has bound, and a program may name, can change or lead to state."""
        return all(
            name in self._barred or id(value) in self._harmless_ids or self._is_fixed(value, namespace)
            for name, value in namespace.items()
            if not name.startswith("_")
        )

    def _is_fixed(self, value: object, namespace: dict[str, Any]) -> bool:
        if type(value) is FunctionType:
            return (
                value.__globals__ is namespace
                and not (value.__closure__ or value.__kwdefaults__ or value.__dict__)
                and all(type(default) in _SCALARS for default in value.__defaults__ or ())
                and self._admit(value.__code__, _BARRED_IN_SETUP)
            )
        if type(value) is type and value.__module__ == namespace["__name__"] and value.__bases__ == (object,):
            members = (member for name, member in vars(value).items() if name not in _OF_EVERY_CLASS)
            return all(type(member) is not type and self._is_fixed(member, namespace) for member in members)
        return type(value) in _SCALARS

    def _admit(self, root: CodeType, barred_operations: frozenset[int]) -> bool:
        pending = [root]
        for code in pending:
            # One that is left paused runs its `finally` whenever the collector gets to it.
            if code.co_flags & _CAN_PAUSE and code.co_name != "<genexpr>":
                return False
            if not (
                self._barred.isdisjoint(code.co_names) and barred_operations.isdisjoint(code.co_code[::2])
            ):
                return False
            if any(("." in name or name.startswith("_")) and name not in _DUNDERS for name in code.co_names):
                return False
            pending += [constant for constant in code.co_consts if type(constant) is CodeType]
        return True


def _public(holder: object) -> list[str]:
    return [name for name in dir(holder) if not name.startswith("_")]
