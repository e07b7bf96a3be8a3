"""The SQL of background batches. A request, a grade, a grader and an error are each stored as JSON."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from gradebox_service.store.database import Store

KEEP_SECONDS = 7 * 24 * 3600  # after a batch has finished


class StoredBatch(NamedTuple):
    """A batch's state. Once it has finished it has either a grader or an error."""

    body_digest: str
    total: int
    graded: int
    grader: bytes | None
    error: bytes | None


class BatchStore:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def add(self, batch_id: str, body_digest: str, total: int, request: bytes) -> None:
        """Stores a new batch, and deletes those that have expired."""
        await self._store.write(
            ("DELETE FROM batches WHERE finished_at < ?", [(time.time() - KEEP_SECONDS,)]),
            (
                "INSERT INTO batches (id, body_digest, total, request) VALUES (?, ?, ?, ?)",
                [(batch_id, body_digest, total, request)],
            ),
        )

    async def find(self, batch_id: str) -> StoredBatch | None:
        graded = "SELECT count(*) FROM batch_grades WHERE batch = batches.id"
        query = f"SELECT body_digest, total, ({graded}), grader, error FROM batches WHERE id = ?"
        rows = await self._store.read(query, batch_id)
        return StoredBatch(*rows[0]) if rows else None

    async def unfinished(self) -> dict[str, bytes]:
        """Returns the request of each batch that has not finished, by its id."""
        rows = await self._store.read("SELECT id, request FROM batches WHERE finished_at IS NULL")
        return {row[0]: row[1] for row in rows}

    async def add_grades(self, batch_id: str, grades: Iterable[tuple[int, bytes]]) -> None:
        """Stores grades, each with its item's position."""
        rows = [(batch_id, position, grade) for position, grade in grades]
        await self._store.write(("INSERT OR IGNORE INTO batch_grades VALUES (?, ?, ?)", rows))

    async def graded_positions(self, batch_id: str) -> set[int]:
        rows = await self._store.read("SELECT position FROM batch_grades WHERE batch = ?", batch_id)
        return {position for (position,) in rows}

    async def grades(self, batch_id: str) -> list[bytes]:
        query = "SELECT grade FROM batch_grades WHERE batch = ? ORDER BY position"
        return [grade for (grade,) in await self._store.read(query, batch_id)]

    async def finish(self, batch_id: str, grader: bytes | None, error: bytes | None) -> None:
        """Marks a batch as done or failed, and drops its request."""
        query = "UPDATE batches SET finished_at = ?, request = NULL, grader = ?, error = ? WHERE id = ?"
        await self._store.write((query, [(time.time(), grader, error, batch_id)]))
