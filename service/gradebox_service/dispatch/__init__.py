"""Gets a batch to the processes that grade it."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol

from gradebox.errors import ProblemError
from gradebox.models import Grade, Item, Problem
from gradebox_service.dispatch.backlog import Reply
from gradebox_worker.orders import Order

OnGrade = Callable[[int, Grade], None]


class Task(NamedTuple):
    item: Item
    problem: Problem


class Capacity(NamedTuple):
    slots: int
    python: str
    isolation: list[str]


class Dispatcher(Protocol):
    async def __aenter__(self) -> "Dispatcher": ...

    async def __aexit__(self, *error: object) -> None: ...

    async def load(self, problems: Iterable[Problem]) -> dict[str, ProblemError]:
        """Prepares the problems and keeps them ready. Returns why each refused one is, by digest."""

    async def submit(self, orders: Sequence[tuple[Problem, Order]]) -> list[Reply]:
        """Queues them as one batch. Each reply is a `Verdict`; cancelling it withdraws its order."""

    async def capacity(self, *, fresh: bool = False) -> Capacity:
        """Raises UnavailableError if a grade would fail now. Unless `fresh`, good news may be stale."""
