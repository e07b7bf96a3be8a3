"""Gets a batch to the processes that grade it."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol

from gradebox.errors import ProblemError
from gradebox.models import Grade, Item, Problem, Rules

OnGrade = Callable[[int, Grade], None]


class Task(NamedTuple):
    item: Item
    problem: Problem

    def bare_item(self) -> Item:
        """The problem travels apart from the item."""
        return self.item.model_copy(update={"problem": None, "problem_id": self.problem.digest})


class Capacity(NamedTuple):
    slots: int
    python: str
    isolation: list[str]


class Dispatcher(Protocol):
    async def __aenter__(self) -> "Dispatcher": ...

    async def __aexit__(self, *error: object) -> None: ...

    async def load(self, problems: Iterable[Problem]) -> dict[str, ProblemError]:
        """Prepares the problems and keeps them ready. Returns why each refused one is, by digest."""

    async def grade(
        self, tasks: Sequence[Task], rules: Rules, on_grade: OnGrade | None = None
    ) -> list[Grade]:
        """A grade for every task, in order, or a GradeboxError whose `item` is the task at fault."""

    async def capacity(self, *, fresh: bool = False) -> Capacity:
        """Raises UnavailableError if a grade would fail now. Unless `fresh`, good news may be stale."""
