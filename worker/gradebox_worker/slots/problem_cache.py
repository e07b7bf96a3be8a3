"""A cache of prepared problems that is bounded in bytes, since one problem may be megabytes."""

from operator import itemgetter
from typing import Generic, TypeVar

from cachetools import LRUCache

SLOT_CACHE_BYTES = 32 << 20  # what each slot keeps
_ENTRY_BYTES = 1024  # counted for each problem, on top of its own size
_Value = TypeVar("_Value")


class ProblemCache(Generic[_Value]):
    """Drops the least recently used first. A problem larger than the whole cache is kept, alone."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._entries: LRUCache[str, tuple[_Value, int]] = LRUCache(max_bytes, getsizeof=itemgetter(1))

    def get(self, digest: str) -> _Value | None:
        entry = self._entries.get(digest)
        return entry[0] if entry else None

    def put(self, digest: str, value: _Value, size: int) -> None:
        self._entries[digest] = (value, min(size + _ENTRY_BYTES, self._max_bytes))

    def has_room(self, size: int) -> bool:
        """Whether a problem of this size would fit without pushing out another."""
        return self._entries.currsize + size + _ENTRY_BYTES <= self._max_bytes

    def discard(self, digest: str) -> None:
        self._entries.pop(digest, None)
