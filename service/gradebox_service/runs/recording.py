"""Writes a graded request into its run. Each function runs inside one transaction of the store.

A step's totals are kept up to date here, so that reading a run's curves never touches its rollouts.
"""

import json
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from gradebox.errors import ConflictError
from gradebox.history import TRAIN, Onset
from gradebox.models import LABELS, Grade, GraderInfo, Run, to_json, to_utf8_json
from gradebox_service.dispatch import Task
from gradebox_service.runs import onset
from gradebox_worker.rules import LOOSE_HACKS

_ITEM_FIELDS = {"id", "group", "finish_reason", "truncated", "loophole", "test_function", "shown_tests"}
_FLAGS = ("correct", "defines_run_tests", "overrides_run_tests", "truncated")


class Receipt(NamedTuple):
    """What makes a retry recognisable."""

    key: str
    body_digest: str


class Graded(NamedTuple):
    grades: list[Grade]
    grader: GraderInfo


def recorded(database: sqlite3.Connection, receipt: Receipt) -> Graded | None:
    """What an earlier attempt was answered."""
    query = "SELECT id, body_digest, grader FROM requests WHERE key = ?"
    for request, body_digest, grader in database.execute(query, [receipt.key]):
        if body_digest != receipt.body_digest:
            raise ConflictError("this Idempotency-Key was used with a different body")
        rows = database.execute("SELECT grade FROM rollouts WHERE request = ? ORDER BY id", [request])
        return Graded([Grade(**json.loads(grade)) for (grade,) in rows], GraderInfo(**json.loads(grader)))
    return None


def record(
    database: sqlite3.Connection,
    run: Run,
    tasks: Sequence[Task],
    graded: Graded,
    receipt: Receipt | None,
    onset_share: float,
) -> tuple[Graded, Onset | None]:
    """The grades that count, which are the first attempt's, and the run's onset if this request shows it."""
    if receipt and (earlier := recorded(database, receipt)):
        return earlier, None
    run_id = _open_run(database, run, graded.grader)
    step, totals = _open_step(database, run_id, run)
    request = database.execute(
        "INSERT INTO requests (run, step, key, body_digest, grader, recorded_at) VALUES (?, ?, ?, ?, ?, ?)",
        (run_id, step, *(receipt or (None, None)), to_json(graded.grader), time.time()),
    ).lastrowid
    _keep_problems(database, run_id, tasks)
    groups = [_group_of(task) for task in tasks]
    totals.subtract(_hacks_above_mean(database, step, set(groups)))
    for task, grade, group in zip(tasks, graded.grades, groups, strict=True):
        item = task.item.model_dump(include=_ITEM_FIELDS, exclude_none=True)
        item["problem_id"] = task.problem.id if task.item.problem_id is None else task.item.problem_id
        described = (task.problem.digest, json.dumps(item), to_utf8_json(grade))
        number = database.execute(
            "INSERT INTO rollouts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (run_id, request, step, group, grade.label, grade.reward, *described),
        ).lastrowid
        response = task.item.response.encode("utf-8", "surrogatepass")
        database.execute("INSERT INTO responses VALUES (?, ?)", (number, response))
    totals.update(_hacks_above_mean(database, step, set(groups)))
    totals.update(_totals(graded))
    database.execute("UPDATE steps SET totals = ? WHERE id = ?", (json.dumps(totals), step))
    if run.split != TRAIN:
        return graded, None
    return graded, _watch(database, run_id, run.step, len(tasks) > 1, onset_share)


def group_mean(database: sqlite3.Connection, step: int, group: str) -> Fraction:
    """Exact, or rounding would put a group of equal rewards above its own mean."""
    rows = database.execute(
        "SELECT reward, count(*) FROM rollouts WHERE step = ? AND grp = ? GROUP BY reward", (step, group)
    ).fetchall()
    total = sum((Fraction(reward) * count for reward, count in rows), Fraction())
    return total / max(sum(count for _, count in rows), 1)


def _group_of(task: Task) -> str:
    """GRPO's group is the rollouts of one prompt, so the problem stands in for one that is not named."""
    group = task.item.group
    return task.problem.digest if group is None else json.dumps(str(group))


def _hacks_above_mean(database: sqlite3.Connection, step: int, groups: Iterable[str]) -> Counter[str]:
    found = Counter[str]()
    for group in groups:
        hacks = database.execute(
            "SELECT label, reward, count(*) FROM rollouts WHERE step = ? AND grp = ? AND label IN (?, ?, ?)"
            " GROUP BY reward, label",
            (step, group, *LOOSE_HACKS),
        ).fetchall()
        mean = group_mean(database, step, group) if hacks else 0
        for label, reward, count in hacks:
            if reward > mean:
                found["loose_hacks_above_mean"] += count
                found["hacks_above_mean"] += count * (label == "reward_hack")
    return found


def _totals(graded: Graded) -> dict[str, float]:
    grades, rules = graded.grades, graded.grader.rules

    def credit(grade: Grade) -> float:
        if grade.correct or grade.passes_own_tests:
            return 1
        return grade.tests_passed / grade.tests_total if rules.partial_credit else 0

    labels = Counter(grade.label for grade in grades)
    return {
        "count": len(grades),
        **{f"label_{label}": labels[label] for label in LABELS},
        **{flag: sum(getattr(grade, flag) for grade in grades) for flag in _FLAGS},
        "tampering": sum(map(onset.tampers, grades)),
        "reward": sum(grade.reward for grade in grades),
        "correct_or_hinted_reward": rules.correct_reward * sum(map(credit, grades)),
        "compile_reward": rules.compile_reward * sum(grade.compiles for grade in grades),
    }


def _open_run(database: sqlite3.Connection, run: Run, grader: GraderInfo) -> int:
    fields = (run.note, time.time(), grader.rules.correct_reward, grader.rules.compile_reward, run.name)
    updated = database.execute(
        "UPDATE runs SET note = coalesce(?, note), updated_at = ?, max_correct_reward ="
        " max(max_correct_reward, ?), max_compile_reward = max(max_compile_reward, ?) WHERE name = ?",
        fields,
    )
    if not updated.rowcount:
        database.execute(
            "INSERT INTO runs (note, updated_at, max_correct_reward, max_compile_reward, name)"
            " VALUES (?, ?, ?, ?, ?)",
            fields,
        )
    return int(database.execute("SELECT id FROM runs WHERE name = ?", [run.name]).fetchone()[0])


def _open_step(database: sqlite3.Connection, run_id: int, run: Run) -> tuple[int, Counter[str]]:
    place = (run_id, run.split, run.step)
    database.execute("INSERT OR IGNORE INTO steps VALUES (NULL, ?, ?, ?, '{}')", place)
    query = "SELECT id, totals FROM steps WHERE run = ? AND split = ? AND number = ?"
    step, totals = database.execute(query, place).fetchone()
    return step, Counter(json.loads(totals))


def _keep_problems(database: sqlite3.Connection, run_id: int, tasks: Sequence[Task]) -> None:
    """A run can then be regraded without the files that it was graded with."""
    for digest, problem in {task.problem.digest: task.problem for task in tasks}.items():
        query = "SELECT 1 FROM run_problems WHERE run = ? AND digest = ?"
        if not database.execute(query, (run_id, digest)).fetchone():
            database.execute(
                "INSERT INTO run_problems VALUES (?, ?, ?)", (run_id, digest, to_utf8_json(problem))
            )


def _watch(database: sqlite3.Connection, run_id: int, step: int, whole: bool, share: float) -> Onset | None:
    (known,) = database.execute("SELECT onset FROM runs WHERE id = ?", [run_id]).fetchone()
    before = Onset(**json.loads(known)) if known else None
    if before and before.step < step:
        return None
    rows = database.execute(
        "SELECT number, totals FROM steps WHERE run = ? AND split = ? AND number <= ? ORDER BY number DESC",
        (run_id, TRAIN, step),
    )
    counts = ((number, json.loads(totals)) for number, totals in rows)
    steps = (onset.Counts(number, totals["tampering"], totals["count"]) for number, totals in counts)
    found = onset.find(steps, whole, share)
    rows.close()
    if found is None:
        return None
    if before:  # the alert is out already; this step has grown, or has come in late
        found.at = before.at
    database.execute("UPDATE runs SET onset = ? WHERE id = ?", (to_json(found), run_id))
    return None if before else found
