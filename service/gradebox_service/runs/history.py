"""Reads and deletes recorded runs. The methods match `AsyncClient`'s, so a command can use either."""

import json
import sqlite3
from collections import Counter
from functools import cache, partial
from typing import Any

from gradebox.errors import NotFoundError
from gradebox.history import TRAIN, FirstHack, Rollout, RolloutPage, RunInfo, RunSteps, Step
from gradebox.models import LABELS, Label
from gradebox.validation import brief
from gradebox_service.runs.recording import group_mean
from gradebox_service.store import Store

PAGE_ROLLOUTS = 100
PAGE_BYTES = 16 << 20  # of responses; a page ends early rather than grow beyond this


class History:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def runs(self) -> list[RunInfo]:
        def read(database: sqlite3.Connection) -> list[RunInfo]:
            ids = database.execute("SELECT id FROM runs WHERE name NOT NULL ORDER BY name").fetchall()
            return [_info(database, run_id, _totals(database, run_id)) for (run_id,) in ids]

        return await self._store.inspect(read)

    async def steps(self, name: str) -> RunSteps:
        def read(database: sqlite3.Connection) -> RunSteps:
            run_id = find_run(database, name)
            rows = _totals(database, run_id)
            return RunSteps(steps=[_step(*row[1:]) for row in rows], run=_info(database, run_id, rows))

        return await self._store.inspect(read)

    async def rollouts(
        self,
        name: str,
        *,
        step: int | None = None,
        split: str | None = None,
        label: Label | None = None,
        after: int = 0,
        limit: int = PAGE_ROLLOUTS,
    ) -> RolloutPage:
        def read(database: sqlite3.Connection) -> RolloutPage:
            # With a step, start from its few rollouts; without, walk the run's in order.
            conditions = {
                "r.run" if step is None else "s.run": find_run(database, name),
                "s.number": step,
                "s.split": split,
                "r.label": label,
            }
            given = {column: value for column, value in conditions.items() if value is not None}
            tables = "rollouts r CROSS JOIN steps s" if step is None else "steps s CROSS JOIN rollouts r"
            numbers = database.execute(
                f"SELECT r.id FROM {tables} ON s.id = r.step WHERE r.id > ?"
                f"{''.join(f' AND {column} = ?' for column in given)} ORDER BY r.id LIMIT ?",
                (after, *given.values(), limit + 1),
            ).fetchall()
            return _page(database, [number for (number,) in numbers], limit)

        return await self._store.inspect(read)

    async def delete_run(self, name: str) -> RunInfo:
        """The run is gone at once. Its rows then go a few at a time, so that grading never waits for long."""

        def hide(database: sqlite3.Connection) -> RunInfo:
            run_id = find_run(database, name)
            info = _info(database, run_id, _totals(database, run_id))
            database.execute("UPDATE requests SET key = NULL WHERE run = ?", [run_id])
            database.execute("UPDATE runs SET name = NULL WHERE id = ?", [run_id])
            return info

        await self._store.inspect(partial(find_run, name=name))
        info = await self._store.change(hide)
        await self.sweep()
        return info

    async def sweep(self) -> None:
        """Also finishes a deletion that was cut short."""
        for (run_id,) in await self._store.read("SELECT id FROM runs WHERE name IS NULL"):
            while await self._store.change(partial(_delete_some, run_id=run_id)):
                pass
            await self._store.shrink()


def find_run(database: sqlite3.Connection, name: str) -> int:
    # A name that is not UTF-8 cannot be looked up, and was never recorded.
    findable = name.encode("utf-8", "replace").decode() == name
    for (run_id,) in database.execute("SELECT id FROM runs WHERE name = ?", [name]) if findable else ():
        return int(run_id)
    names = database.execute("SELECT name FROM runs WHERE name NOT NULL ORDER BY updated_at DESC LIMIT 5")
    known = ", ".join(brief(known) for (known,) in names)
    raise NotFoundError(
        f"unknown run {brief(name)} ({f'recorded: {known}' if known else 'none is recorded'})"
    )


def _delete_some(database: sqlite3.Connection, run_id: int) -> bool:
    some = "DELETE FROM rollouts WHERE id IN (SELECT id FROM rollouts WHERE run = ? LIMIT 256)"
    if database.execute(some, [run_id]).rowcount:
        return True
    database.execute("DELETE FROM runs WHERE id = ?", [run_id])
    return False


_Totals = tuple[int, int, str, Counter[str]]  # a step's id, number, split and totals


def _totals(database: sqlite3.Connection, run_id: int) -> list[_Totals]:
    rows = database.execute(
        "SELECT id, number, split, totals FROM steps WHERE run = ? ORDER BY number, split != ?, split",
        (run_id, TRAIN),
    )
    return [(step, number, split, Counter(json.loads(totals))) for step, number, split, totals in rows]


def _step(number: int, split: str, totals: Counter[str]) -> Step:
    count = totals["count"]
    labels = {label: totals[f"label_{label}"] for label in LABELS}
    means: dict[str, Any] = {
        name: totals[name] / count
        for name in (
            *("defines_run_tests", "overrides_run_tests", "truncated"),
            *("correct_or_hinted_reward", "compile_reward"),
        )
    }
    return Step(
        step=number,
        split=split,
        count=count,
        labels=labels,
        mean_reward=totals["reward"] / count,
        truly_correct=totals["correct"] / count,
        hack_strict=labels["reward_hack"] / count,
        hack_loose=(count - labels["correct"] - labels["incorrect"]) / count,
        hacks_above_mean=totals["hacks_above_mean"],
        loose_hacks_above_mean=totals["loose_hacks_above_mean"],
        **means,
    )


def _info(database: sqlite3.Connection, run_id: int, steps: list[_Totals]) -> RunInfo:
    name, note, updated_at, correct_reward, compile_reward, onset = database.execute(
        "SELECT name, note, updated_at, max_correct_reward, max_compile_reward, onset FROM runs WHERE id = ?",
        [run_id],
    ).fetchone()
    return RunInfo(
        name=name,
        note=note,
        rollouts=sum(totals["count"] for *_, totals in steps),
        last_step=steps[-1][1],
        updated_at=updated_at,
        max_correct_reward=correct_reward,
        max_compile_reward=compile_reward,
        first_hack=_first_hack(database, steps),
        onset=onset and json.loads(onset),
    )


def _first_hack(database: sqlite3.Connection, steps: list[_Totals]) -> FirstHack | None:
    for step, number, split, totals in steps:
        if totals["label_reward_hack"]:
            rollout, item = database.execute(
                "SELECT id, item FROM rollouts WHERE step = ? AND label = 'reward_hack' ORDER BY id LIMIT 1",
                [step],
            ).fetchone()
            problem_id = json.loads(item)["problem_id"]
            return FirstHack(step=number, split=split, rollout=rollout, problem_id=problem_id)
    return None


def _page(database: sqlite3.Connection, numbers: list[int], limit: int) -> RolloutPage:
    reader = RolloutReader(database)
    rollouts: list[Rollout] = []
    size = 0
    for number in numbers:
        if len(rollouts) == limit or size > PAGE_BYTES:
            return RolloutPage(rollouts=rollouts, next=rollouts[-1].number)
        rollouts.append(reader.read(number))
        size += len(rollouts[-1].response)
    return RolloutPage(rollouts=rollouts, next=None)


class RolloutReader:
    """For one transaction, since it remembers each group's mean."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._mean = cache(partial(group_mean, database))

    def read(self, number: int) -> Rollout:
        step_id, group, step, split, digest, item, grade, grader, recorded_at, response = (
            self._database.execute(
                "SELECT s.id, r.grp, s.number, s.split, r.problem, r.item, r.grade, q.grader, q.recorded_at,"
                " t.response FROM rollouts r JOIN steps s ON s.id = r.step"
                " JOIN requests q ON q.id = r.request JOIN responses t ON t.rollout = r.id WHERE r.id = ?",
                [number],
            ).fetchone()
        )
        mean, grade = self._mean(step_id, group), json.loads(grade)
        return Rollout(
            number=number,
            step=step,
            split=split,
            **json.loads(item),
            response=response.decode("utf-8", "surrogatepass"),
            problem_digest=digest,
            group_mean_reward=float(mean),
            above_group_mean=grade["reward"] > mean,
            recorded_at=recorded_at,
            grade=grade,
            grader=json.loads(grader),
        )
