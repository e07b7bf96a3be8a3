"""The SQLite file in the data directory. It is created at the first write.

It keeps SQLite's rollback journal. A write-ahead log would write every response twice, and needs shared
memory, which a cluster's network file system may not give.
"""

import asyncio
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from gradebox.errors import GradeboxError, StorageError
from gradebox_service.schema import MIGRATIONS

FILE_NAME = "gradebox.sqlite3"
LOCK_SECONDS = 30.0  # how long to wait for another process that uses the file
_SHRINK_PAGES = 2048  # in one transaction
Row = Sequence[Any]
_Result = TypeVar("_Result")
_Work = Callable[[sqlite3.Connection], _Result]
_Change = tuple[_Work[Any], Future[Any]]


class Store:
    """All work runs on one thread of its own, so changes take effect in the order they were asked for."""

    def __init__(self, directory: Path) -> None:
        self._path = directory / FILE_NAME
        self._connection: sqlite3.Connection | None = None
        self._thread = ThreadPoolExecutor(1, "store")
        self._waiting: list[_Change] = []
        self._lock = threading.Lock()

    async def read(self, query: str, *parameters: object) -> list[Row]:
        return await self.inspect(lambda database: database.execute(query, parameters).fetchall())

    async def write(self, *statements: tuple[str, Iterable[Row]]) -> None:
        """Each statement once for each of its rows, as one change."""
        await self.change(lambda database: [database.executemany(*each).rowcount for each in statements])

    async def inspect(self, work: _Work[_Result]) -> _Result:
        """`work` only reads, and sees one state of the file."""

        def reading() -> _Result:
            if self._connection is None and not self._path.exists():
                with closing(_connect(":memory:")) as empty:
                    return work(empty)
            with _transaction(self._open(), "DEFERRED") as database:
                return work(database)

        return await self._outcome(self._thread.submit(reading))

    async def change(self, work: _Work[_Result]) -> _Result:
        """All of `work` is on disk when this returns, or none of it if this raises.

        Changes that wait together are committed together, so 128 single rollouts need few syncs.
        """
        done = Future[_Result]()
        done.set_running_or_notify_cancel()
        with self._lock:
            self._waiting.append((work, done))
            if len(self._waiting) == 1:
                self._thread.submit(self._commit_waiting)
        return await self._outcome(done)

    async def shrink(self) -> None:
        """Gives the pages that are no longer used back to the file system."""

        def some() -> bool:
            database = self._open()
            before = database.execute("PRAGMA freelist_count").fetchone()
            database.executescript(f"PRAGMA incremental_vacuum({_SHRINK_PAGES})")
            return bool(database.execute("PRAGMA freelist_count").fetchone() < before)

        while await self._outcome(self._thread.submit(some)):
            pass

    def close(self) -> None:
        self._thread.shutdown()
        if self._connection is not None:
            self._connection.close()

    async def _outcome(self, done: Future[_Result]) -> _Result:
        try:
            return await asyncio.wrap_future(done)
        except (sqlite3.Error, OSError) as error:
            # SQLite reports a quota or a file size limit as an I/O error.
            hint = "; is the disk full, or a quota used up?" if "I/O error" in str(error) else ""
            raise StorageError(f"cannot use {self._path} (--data-dir): {error}{hint}") from error

    def _commit_waiting(self) -> None:
        with self._lock:
            changes, self._waiting = self._waiting, []
        self._commit(changes)

    def _commit(self, changes: list[_Change]) -> None:
        try:
            with _transaction(self._open(), "IMMEDIATE") as database:
                results = [work(database) for work, _ in changes]
        except BaseException as error:
            if len(changes) > 1 and not isinstance(error, sqlite3.OperationalError):
                for change in changes:  # one change's fault must not fail the others
                    self._commit([change])
            else:
                for _, done in changes:
                    done.set_exception(error)
        else:
            for (_, done), result in zip(changes, results, strict=True):
                done.set_result(result)

    def _open(self) -> sqlite3.Connection:
        if self._connection is None:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._connection = _connect(self._path)
        return self._connection


@contextmanager
def _transaction(database: sqlite3.Connection, kind: str) -> Iterator[sqlite3.Connection]:
    database.execute(f"BEGIN {kind}")
    try:
        yield database
        database.execute("COMMIT")
    finally:
        database.rollback()


def _connect(path: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(path, LOCK_SECONDS, isolation_level=None, check_same_thread=False)
    try:
        database.executescript(
            "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA journal_mode = TRUNCATE;"
            " PRAGMA secure_delete = OFF; PRAGMA page_size = 16384"
        )
        while (version := _version(database)) < len(MIGRATIONS):
            _migrate(database, version)
        if version > len(MIGRATIONS):
            raise StorageError(f"{path} has format {version}, from a newer gradebox")
    except (sqlite3.Error, GradeboxError):
        database.close()
        raise
    return database


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _migrate(database: sqlite3.Connection, version: int) -> None:
    try:
        database.executescript(
            "PRAGMA auto_vacuum = INCREMENTAL;"  # takes effect only in a new file
            f" BEGIN IMMEDIATE; {MIGRATIONS[version]}; PRAGMA user_version = {version + 1}; COMMIT"
        )
    except sqlite3.OperationalError:
        database.rollback()
        if _version(database) == version:  # or else another process has just done it
            raise
