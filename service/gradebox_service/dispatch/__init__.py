"""Gets a batch to the processes that grade it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from gradebox.models import Grade, Item, Problem, Rules


class Task(NamedTuple):
    item: Item
    problem: Problem


class Capacity(NamedTuple):
    slots: int
    python: str
    isolation: list[str]


class Dispatcher(Protocol):
    async def grade(self, tasks: Sequence[Task], rules: Rules) -> list[Grade]:
        """A grade for every task, in order, or a GradeboxError whose `item` is the task at fault."""

    async def capacity(self) -> Capacity:
        """Raises UnavailableError if a grade would not succeed now."""
