"""The SQLite file in the data directory. It is created at the first write."""

import asyncio
import sqlite3
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from gradebox.errors import StorageError

FILE_NAME = "gradebox.sqlite3"
# A file's format version is the number of these that it has had. Add to the list; never edit an entry.
MIGRATIONS = (
    """
    CREATE TABLE problems (id BLOB PRIMARY KEY, problem BLOB NOT NULL);
    CREATE TABLE batches (
        id TEXT PRIMARY KEY,
        body_digest TEXT NOT NULL,
        total INTEGER NOT NULL,
        finished_at REAL,
        request BLOB,  -- until it is finished
        grader BLOB,
        error BLOB
    );
    CREATE TABLE batch_grades (
        batch TEXT NOT NULL REFERENCES batches ON DELETE CASCADE,
        position INTEGER NOT NULL,
        grade BLOB NOT NULL,
        PRIMARY KEY (batch, position)
    );
    """,
)
Row = Sequence[Any]


class Store:
    """Every call runs on one thread of its own, so calls take effect in the order they were made."""

    def __init__(self, directory: Path) -> None:
        self._path = directory / FILE_NAME
        self._connection: sqlite3.Connection | None = None
        self._thread = ThreadPoolExecutor(1, "store")

    async def read(self, query: str, *parameters: object) -> list[Row]:
        return await self._run([(query, [parameters])], create=False)

    async def write(self, *statements: tuple[str, Iterable[Row]]) -> None:
        """Each statement once for each of its rows, in one transaction that is on disk when this returns."""
        await self._run(statements, create=True)

    async def _run(self, statements: Sequence[tuple[str, Iterable[Row]]], create: bool) -> list[Row]:
        def transaction() -> list[Row]:
            if not create and self._connection is None and not self._path.exists():
                return []
            with self._open() as connection:
                return [
                    row
                    for sql, rows in statements
                    for given in rows
                    for row in connection.execute(sql, given)
                ]

        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, transaction)
        except (sqlite3.Error, OSError) as error:
            raise StorageError(f"cannot use {self._path} (--data-dir): {error}") from error

    def _open(self) -> sqlite3.Connection:
        if self._connection is None:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            connection = sqlite3.connect(self._path, timeout=30, check_same_thread=False)
            connection.execute("PRAGMA foreign_keys = ON")
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > len(MIGRATIONS):
                connection.close()
                raise StorageError(f"{self._path} has format {version}, from a newer gradebox")
            for number, script in enumerate(MIGRATIONS[version:], version + 1):
                connection.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT")
            self._connection = connection
        return self._connection

    def close(self) -> None:
        self._thread.shutdown()
        if self._connection is not None:
            self._connection.close()
