"""Batches that are graded in the background. They and their progress are kept across restarts."""

import asyncio
import hashlib
import json
import logging
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass

from gradebox.errors import (
    ConflictError,
    GradeboxError,
    NotFoundError,
    StorageError,
    UnavailableError,
)
from gradebox.models import (
    Batch,
    Grade,
    GradeRequest,
    GradeResult,
    GraderInfo,
    Item,
    Problem,
    Rules,
    Run,
    Summary,
    to_json,
)
from gradebox.validation import brief
from gradebox_service.dispatch import Task
from gradebox_service.runs.recording import Graded, Receipt
from gradebox_service.service import Service, error_body, naming_items
from gradebox_service.store import Store

KEEP_SECONDS = 7 * 24 * 3600  # after it has finished
SAVE_SECONDS = 1.0
RETRY_SECONDS = 1.0
log = logging.getLogger("gradebox")


@dataclass
class _Progress:
    id: str
    tasks: list[Task]
    rules: Rules
    run: Run | None
    graded: set[int]
    unsaved: dict[int, Grade]
    waiting_for: GradeboxError | None = None


class Batches:
    def __init__(self, service: Service, store: Store) -> None:
        self._service = service
        self._store = store
        self._running: dict[str, tuple[_Progress, asyncio.Task[None]]] = {}
        self._submitting = asyncio.Lock()

    async def resume(self) -> None:
        for batch_id, request in await self._store.read(
            "SELECT id, request FROM batches WHERE finished_at IS NULL"
        ):
            saved = await self._store.read("SELECT position FROM batch_grades WHERE batch = ?", batch_id)
            self._start(_Progress(batch_id, *_thaw(request), {position for (position,) in saved}, {}))

    async def pause(self) -> None:
        running = list(self._running.values())
        for _, task in running:
            task.cancel()
        await asyncio.gather(*(task for _, task in running), return_exceptions=True)

    async def knows(self, key: str) -> bool:
        return bool(await self._store.read("SELECT 1 FROM batches WHERE id = ?", _id_for(key)))

    async def submit(self, request: GradeRequest, key: str | None, body_digest: str) -> Batch:
        batch_id = _id_for(key or secrets.token_hex(16))
        async with self._submitting:
            known = await self._store.read("SELECT body_digest FROM batches WHERE id = ?", batch_id)
            if known and known[0][0] != body_digest:
                raise ConflictError("this Idempotency-Key was used with a different body")
            if not known:
                tasks, rules = self._service.admit(request)
                await self._store.write(
                    ("DELETE FROM batches WHERE finished_at < ?", [(time.time() - KEEP_SECONDS,)]),
                    (
                        "INSERT INTO batches (id, body_digest, total, request) VALUES (?, ?, ?, ?)",
                        [(batch_id, body_digest, len(tasks), _freeze(request, tasks, rules))],
                    ),
                )
                self._start(_Progress(batch_id, tasks, rules, request.run, set(), {}))
        return await self.get(batch_id)

    async def get(self, batch_id: str) -> Batch:
        if batch_id in self._running:
            progress = self._running[batch_id][0]
            error = progress.waiting_for and error_body(progress.waiting_for)
            return Batch(
                id=batch_id,
                status="running",
                total=len(progress.tasks),
                graded=len(progress.graded),
                error=error,
            )
        count = "SELECT count(*) FROM batch_grades WHERE batch = batches.id"
        query = f"SELECT total, ({count}), grader, error FROM batches WHERE id = ?"
        for total, graded, grader, failure in await self._store.read(query, batch_id):
            if failure:
                return Batch(
                    id=batch_id, status="failed", total=total, graded=graded, error=json.loads(failure)
                )
            if not grader:  # another process that shares the data directory has it
                return Batch(id=batch_id, status="running", total=total, graded=graded)
            grades = await self._saved_grades(batch_id)
            result = GradeResult(grades=grades, summary=Summary.of(grades), grader=json.loads(grader))
            return Batch(id=batch_id, status="done", total=total, graded=total, result=result)
        raise NotFoundError(f"unknown batch {brief(batch_id)}")

    async def _saved_grades(self, batch_id: str) -> list[Grade]:
        query = "SELECT grade FROM batch_grades WHERE batch = ? ORDER BY position"
        return [Grade(**json.loads(grade)) for (grade,) in await self._store.read(query, batch_id)]

    def _start(self, progress: _Progress) -> None:
        task = asyncio.create_task(self._finish(progress))
        self._running[progress.id] = (progress, task)
        task.add_done_callback(lambda _: self._running.pop(progress.id))

    async def _finish(self, progress: _Progress) -> None:
        saver = asyncio.create_task(self._keep_saving(progress))
        grader = failure = None
        try:
            with naming_items([task.item for task in progress.tasks]):
                grader = await self._grade_the_rest(progress)
        except GradeboxError as error:
            failure = to_json(error_body(error))
        except Exception:
            log.exception("Batch %s failed", progress.id)
            failure = to_json(error_body(GradeboxError("gradebox failed; the service's log has the details")))
        finally:
            saver.cancel()
            with suppress(StorageError):
                await self._save(progress)
        done = "UPDATE batches SET finished_at = ?, request = NULL, grader = ?, error = ? WHERE id = ?"
        while True:
            try:
                await self._save(progress)
                if grader and progress.run and progress.tasks:
                    graded = Graded(await self._saved_grades(progress.id), grader)
                    receipt = Receipt(f"batch\n{progress.id}", "")
                    await self._service.recorder.record(progress.run, progress.tasks, graded, receipt)
                ending = (time.time(), grader and to_json(grader), failure, progress.id)
                return await self._store.write((done, [ending]))
            except StorageError as error:
                progress.waiting_for = error
                await asyncio.sleep(RETRY_SECONDS)

    async def _grade_the_rest(self, progress: _Progress) -> GraderInfo:
        """Waits out an outage of any length. An item that the sandbox keeps failing on fails the batch."""
        positions: list[int] = []

        def keep(index: int, grade: Grade) -> None:
            progress.graded.add(positions[index])
            progress.unsaved[positions[index]] = grade
            progress.waiting_for = None

        while True:
            positions[:] = (
                position for position in range(len(progress.tasks)) if position not in progress.graded
            )
            try:
                rest = [progress.tasks[at] for at in positions]
                return (await self._service.dispatch(rest, progress.rules, keep, progress.run)).grader
            except GradeboxError as error:
                if not isinstance(error, UnavailableError) or error.item is not None:
                    raise error.renumbered(positions) from None
                progress.waiting_for = error
            self._service.depth += (held := len(progress.tasks) - len(progress.graded))
            try:
                await asyncio.sleep(RETRY_SECONDS)
            finally:
                self._service.depth -= held

    async def _keep_saving(self, progress: _Progress) -> None:
        while True:
            await asyncio.sleep(SAVE_SECONDS)
            with suppress(StorageError):  # the grades stay in memory, and `_finish` reports it
                await self._save(progress)

    async def _save(self, progress: _Progress) -> None:
        if rows := [(progress.id, position, to_json(grade)) for position, grade in progress.unsaved.items()]:
            await self._store.write(("INSERT OR IGNORE INTO batch_grades VALUES (?, ?, ?)", rows))
            for _, position, _ in rows:
                progress.unsaved.pop(position, None)


def _id_for(key: str) -> str:
    """An id made from the idempotency key lets a retry find its batch, even after a restart."""
    return hashlib.sha256(key.encode()).hexdigest()[:32]


def _freeze(request: GradeRequest, tasks: list[Task], rules: Rules) -> bytes:
    """The problems and rules as they are now: after a restart the service may have others."""
    problems = {task.problem.digest: task.problem for task in tasks}
    frozen = {
        "items": [
            [task.item.model_dump(exclude={"problem"}, exclude_none=True), task.problem.digest]
            for task in tasks
        ],
        "problems": {digest: problem.model_dump() for digest, problem in problems.items()},
        "rules": rules.model_dump(),
        "run": request.run and request.run.model_dump(),
    }
    return json.dumps(frozen).encode()


def _thaw(data: bytes) -> tuple[list[Task], Rules, Run | None]:
    frozen = json.loads(data)
    problems = {digest: Problem(**problem) for digest, problem in frozen["problems"].items()}
    tasks = [
        Task(Item(**item, problem=None if "problem_id" in item else problems[digest]), problems[digest])
        for item, digest in frozen["items"]
    ]
    return tasks, Rules(**frozen["rules"]), frozen["run"] and Run(**frozen["run"])
