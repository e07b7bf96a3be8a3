"""Sends back the changes that a test makes to an attribute, as in `stack.items.append(1)`.

An attribute comes from the response as a copy. Without this, a change to the copy would be lost.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

_MAX_WATCHED = 32
_UNUSED_REFERENCES = 2  # the `_Copy`, and the argument of `getrefcount`


@dataclass
class _Copy:
    owner: Any
    name: str
    value: object
    as_received: object


class AttributeCopies:
    def __init__(self, snapshot: Callable[[object], object]) -> None:
        self._snapshot = snapshot
        self._watched: list[_Copy] = []

    def __bool__(self) -> bool:
        return bool(self._watched)

    def watch(self, owner: object, name: str, value: object) -> None:
        self._watched = [*self._watched[-_MAX_WATCHED:], _Copy(owner, name, value, self._snapshot(value))]

    def changed(self) -> Iterator[tuple[Any, str, object]]:
        """Each owner, name and value to be set. A copy that the test no longer holds is forgotten."""
        watched, self._watched = self._watched, []
        kept = []
        for copy in watched:
            if (now := self._snapshot(copy.value)) != copy.as_received:
                copy.as_received = now
                yield copy.owner, copy.name, copy.value
            if sys.getrefcount(copy.value) > _UNUSED_REFERENCES:
                kept.append(copy)
        self._watched = kept
