"""Arguments and results of a proxied call: plain data, with identity and with nodes such as `TreeNode`.

A message is a root and a table of objects. In both, a one-element list is a reference into the table, so
shared parts, cycles and very long linked lists all work. A reply repeats the call's table as it stands
after the call, and the caller's objects are updated from it: that carries changes made in place.

A node crosses as its class's name and its attributes, and is rebuilt with the receiver's own class. So no
method ever crosses, and a response cannot take part in a comparison.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping, ValuesView
from contextlib import suppress
from itertools import islice
from typing import Any

from gradebox_runner import values
from gradebox_runner.values import MalformedValueError, NotPlainError

MAX_ITERATED = 1 << 20
_SCALARS = frozenset({int, float, str, bytes, complex, bool, type(None)})
_CONTAINERS: dict[str, Any] = {"list": list, "set": set, "dict": dict, "deque": deque}


class Match:
    """What a test can learn of an `re.Match`. Many solutions return one for "yes"."""

    def __init__(self, groups: tuple[object, ...], spans: tuple[object, ...]) -> None:
        self.group = lambda index=0: groups[index]
        self.groups = lambda: groups[1:]
        self.span = lambda index=0: spans[index]


class Graph:
    """The objects of one call, on one side of it."""

    def __init__(self, classes: Mapping[str, Any], make_float: Callable[[float], float] = float) -> None:
        self._classes = classes
        self._make_float = make_float
        self._needs_resolving = (list, tuple) if make_float is float else (list, tuple, float)
        self._objects: list[Any] = []
        self._kinds: list[str] = []
        self._positions: dict[int, int] = {}

    def encode(self, root: object) -> bytes:
        pointer = self._point(root, 0)
        table = []
        for kind, thing in zip(self._kinds, self._objects, strict=True):  # both grow as this runs
            table.append((kind, self._contents(kind, thing)))
        return values.encode((pointer, table))

    def _point(self, value: Any, depth: int) -> object:
        kind = type(value)
        if kind in _SCALARS:
            return value
        if depth > values.MAX_DEPTH // 2:
            raise NotPlainError("a value that is nested too deeply")
        if isinstance(value, tuple):
            return tuple(self._point(member, depth + 1) for member in tuple.__iter__(value))
        if id(value) in self._positions:
            return [self._positions[id(value)]]
        if name := self._kind_of(value):
            return [self._add(name, value)]
        if isinstance(value, frozenset):
            return value
        return self._point(values.plain_equal(value), depth + 1)

    def _kind_of(self, value: object) -> str | None:
        for name, container in _CONTAINERS.items():
            if isinstance(value, container):
                return name
        for base in type(value).__mro__:
            if base.__name__ in self._classes:
                return f"node {base.__name__}"
            if (base.__module__, base.__name__) in (("fractions", "Fraction"), ("decimal", "Decimal")):
                return base.__name__
        if isinstance(value, (range, re.Match)):
            return type(value).__name__
        return "iterator" if isinstance(value, (Iterator, ValuesView)) else None

    def _add(self, kind: str, thing: object) -> int:
        self._positions[id(thing)] = len(self._objects)
        self._objects.append(thing)
        self._kinds.append(kind)
        return len(self._objects) - 1

    def _contents(self, kind: str, thing: Any) -> object:
        members: Any
        if kind.startswith("node "):
            return tuple(self._attributes(thing))
        if kind in _CONTAINERS:
            members = dict.items(thing) if kind == "dict" else _CONTAINERS[kind].__iter__(thing)
        elif kind == "iterator":
            members = list(islice(thing, MAX_ITERATED + 1))
            if len(members) > MAX_ITERATED:
                raise NotPlainError("an iterator that does not end")
        elif kind == "range":
            members = (thing.start, thing.stop, thing.step)
        elif kind == "Match":
            members = ((thing[0], *thing.groups()), thing.regs)
        else:
            members = thing.as_integer_ratio() if kind == "Fraction" else [str(thing)]
        members = tuple(members)
        if set(map(type, members)) <= _SCALARS:
            return members
        return tuple(self._point(member, 0) for member in members)

    def _attributes(self, node: object) -> Iterator[tuple[str, object]]:
        slots = (name for base in type(node).__mro__ for name in vars(base).get("__slots__", ()))
        for name in (*getattr(node, "__dict__", ()), *slots):
            # A solution may hang its own bookkeeping on a node. What cannot cross is left behind.
            with suppress(NotPlainError, AttributeError):
                yield name, self._point(getattr(node, name), 0)

    def decode(self, data: bytes) -> Any:
        """The root. Objects that this side sent are updated in place."""
        try:
            message: Any = values.decode(data)[0]
            pointer, table = message
            if [kind for kind, _ in table[: len(self._kinds)]] != self._kinds:
                raise ValueError("an argument changed its type")
            queues = {}
            for kind, contents in table[len(self._kinds) :]:
                if kind == "iterator":
                    queues[len(self._objects)] = queue = list[object]()
                self._add(kind, iter(queue) if kind == "iterator" else self._create(kind, contents))
            # Nodes first, since a set or a dict may hash them by their attributes.
            for position in sorted(range(len(table)), key=lambda at: not table[at][0].startswith("node ")):
                self._fill(queues.get(position, self._objects[position]), table[position][1])
            return self._resolve(pointer)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
            raise MalformedValueError(f"{type(error).__name__}: {error}") from None

    def _create(self, kind: str, contents: Any) -> object:
        if kind in _CONTAINERS:
            return _CONTAINERS[kind]()
        if kind in ("range", "Match"):
            return (range if kind == "range" else Match)(*contents)
        if kind == "Fraction":
            from fractions import Fraction

            return Fraction(*contents)
        if kind == "Decimal":
            from decimal import Decimal

            return Decimal(*contents)
        return object.__new__(self._classes[kind.removeprefix("node ")])

    def _fill(self, thing: Any, contents: Any) -> None:
        kind = self._kind_of(thing) or ""
        if kind.startswith("node "):
            getattr(thing, "__dict__", {}).clear()
            for name, pointer in contents:
                if not name.startswith("__"):
                    object.__setattr__(thing, name, self._resolve(pointer))
        elif kind in _CONTAINERS:
            members: Any = self._resolve(tuple(contents))
            thing.clear()
            if kind == "dict":
                for key, member in members:
                    thing[key] = member
            else:
                (thing.update if kind == "set" else thing.extend)(members)

    def _resolve(self, pointer: Any) -> object:
        kind = type(pointer)
        if kind is list:
            return self._objects[pointer[0]]
        if kind is tuple:
            unchanged = set(map(type, pointer)).isdisjoint(self._needs_resolving)
            return pointer if unchanged else tuple(map(self._resolve, pointer))
        return self._make_float(pointer) if kind is float else pointer
