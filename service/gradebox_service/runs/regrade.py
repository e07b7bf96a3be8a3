"""Grades a recorded run again, a page at a time, and says what changed."""

import asyncio
import hashlib
import json
import sqlite3
from functools import cache, partial
from typing import NamedTuple

from gradebox.errors import ConflictError, GradeboxError
from gradebox.history import Change, RegradePage, RegradeRequest, Rollout
from gradebox.models import MAX_NOTE_CHARACTERS, Grade, Item, Problem, Rules, Run, to_json
from gradebox.validation import brief
from gradebox_service.dispatch import Task
from gradebox_service.runs.history import RolloutReader, find_run
from gradebox_service.runs.recording import Receipt
from gradebox_service.service import Service
from gradebox_service.store import Store

PAGE_ROLLOUTS = 256  # or more, since a recorded request is never split
# Not the time, nor the words: they differ between two gradings that agree.
_COMPARED = [name for name in Grade.model_fields if name not in ("id", "cpu_seconds", "detail", "evidence")]


class _Recorded(NamedTuple):
    number: int
    rollouts: list[Rollout]
    problems: list[Problem]


async def regrade(service: Service, store: Store, name: str, asked: RegradeRequest) -> RegradePage:
    """Asking for a page again records nothing twice, so an interrupted regrade can be started over."""
    note, requests, more = await store.inspect(partial(_read_page, name=name, asked=asked))
    service.require_room(sum(len(request.rollouts) for request in requests))
    work = [asyncio.ensure_future(_regrade(service, request, asked, note)) for request in requests]
    try:
        changes = [change for found in await asyncio.gather(*work) for change in found]
    finally:
        for task in work:
            task.cancel()
    return RegradePage(
        regraded=sum(len(request.rollouts) for request in requests),
        changes=changes,
        next=requests[-1].number if more else None,
    )


def _read_page(
    database: sqlite3.Connection, name: str, asked: RegradeRequest
) -> tuple[str, list[_Recorded], bool]:
    run_id = find_run(database, name)
    (old_note,) = database.execute("SELECT note FROM runs WHERE id = ?", [run_id]).fetchone()
    changed = asked.rules.model_dump(exclude_unset=True) if asked.rules else {}
    settings = ", ".join(f"{rule}={json.dumps(value)}" for rule, value in changed.items()) or "the same rules"
    note = f"Regraded from {name} with {settings}. {old_note or ''}"[:MAX_NOTE_CHARACTERS].strip()
    for (existing,) in database.execute("SELECT note FROM runs WHERE name = ?", [asked.into]):
        if existing != note:
            raise ConflictError(f"run {brief(asked.into)} holds other grades; choose a new name")

    @cache
    def problem(digest: str, problem_id: str | int | None) -> Problem:
        query = "SELECT problem FROM run_problems WHERE run = ? AND digest = ?"
        (data,) = database.execute(query, (run_id, digest)).fetchone()
        return Problem(**{**json.loads(data), "id": problem_id})

    reader = RolloutReader(database)
    requests: list[_Recorded] = []
    size = 0
    query = "SELECT id FROM requests WHERE run = ? AND id > ? ORDER BY id LIMIT ?"
    for (request,) in database.execute(query, (run_id, asked.after, PAGE_ROLLOUTS + 1)).fetchall():
        if size >= PAGE_ROLLOUTS:
            return note, requests, True
        numbers = database.execute("SELECT id FROM rollouts WHERE request = ? ORDER BY id", [request])
        rollouts = [reader.read(number) for (number,) in numbers.fetchall()]
        problems = [problem(rollout.problem_digest, rollout.problem_id) for rollout in rollouts]
        requests.append(_Recorded(request, rollouts, problems))
        size += len(rollouts)
    return note, requests, False


async def _regrade(service: Service, request: _Recorded, asked: RegradeRequest, note: str) -> list[Change]:
    first, changed = request.rollouts[0], asked.rules or Rules()
    rules = changed.over(first.grader.rules)
    service.limits.check_rules(rules)
    # An item's own `loophole` would win over the very rule that is being tried.
    kept = set(Item.model_fields) - {"problem_id"} - changed.model_fields_set
    tasks = [
        Task(Item(**rollout.model_dump(include=kept), problem=problem), problem)
        for rollout, problem in zip(request.rollouts, request.problems, strict=True)
    ]
    run = receipt = None
    if asked.into:
        run = Run(name=asked.into, step=first.step, split=first.split, note=note)
        receipt = Receipt(
            f"regrade\n{request.number}\n{asked.into}", hashlib.sha256(to_json(rules)).hexdigest()
        )
    try:
        grades = (await service.grade_tasks(tasks, rules, run, receipt)).grades
    except GradeboxError as error:
        if error.item is None:
            raise
        raise type(error)(f"rollout {request.rollouts[error.item].number}: {error.message}") from None
    return [
        Change(
            rollout=old.number, step=old.step, split=old.split, fields=fields, before=old.grade, after=grade
        )
        for old, grade in zip(request.rollouts, grades, strict=True)
        if (fields := [name for name in _COMPARED if getattr(old.grade, name) != getattr(grade, name)])
    ]
