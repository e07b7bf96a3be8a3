"""Grades a batch with either dispatcher. Equal programs for one problem are run once."""

import asyncio
from collections.abc import Sequence

from gradebox.errors import GradeboxError
from gradebox.models import Grade, Rules
from gradebox_service.dispatch import Dispatcher, OnGrade, Task, backlog
from gradebox_worker import grades
from gradebox_worker.orders import Order, Verdict

_CHARACTERS_BETWEEN_PAUSES = 1 << 20  # reading a huge batch should not hold up other requests


async def grade(
    dispatcher: Dispatcher, tasks: Sequence[Task], rules: Rules, on_grade: OnGrade | None = None
) -> list[Grade]:
    """A grade for every task, in order, or a GradeboxError whose `item` is the task at fault."""
    check_rules = grades.check_rules(rules)
    readings = []
    askers: dict[tuple[str, Order], list[int]] = {}
    characters = 0
    for index, (item, problem) in enumerate(tasks):
        readings.append(grades.read(item, rules))
        askers.setdefault((problem.digest, grades.order(item, readings[-1], check_rules)), []).append(index)
        if (characters := characters + len(item.response)) > _CHARACTERS_BETWEEN_PAUSES:
            characters = 0
            await asyncio.sleep(0)
    groups = list(askers.values())
    graded: dict[int, Grade] = {}

    def keep(number: int, reply: bytes) -> None:
        verdict = Verdict.from_bytes(reply)
        for index in groups[number]:
            item, problem = tasks[index]
            graded[index] = grades.grade(item, readings[index], verdict, rules, problem.test_function)
            if on_grade:
                on_grade(index, graded[index])

    replies: list[backlog.Reply] = []
    try:
        replies = await dispatcher.submit(
            [(tasks[first].problem, order) for (_, order), (first, *_) in askers.items()]
        )
        await backlog.gather(replies, keep)
    except GradeboxError as error:
        raise error.renumbered([group[0] for group in groups]) from None
    finally:
        for reply in replies:
            reply.cancel()
    return [graded[index] for index in range(len(tasks))]
