"""Grading on this machine, with neither Redis nor Docker."""

import asyncio
import platform
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import closing

from gradebox.errors import ProblemError, SandboxError
from gradebox.models import Grade, Problem, Rules, to_json
from gradebox_service.dispatch import Capacity, OnGrade, Task, backlog
from gradebox_service.dispatch.slots import Slots
from gradebox_worker import guards, slot
from gradebox_worker.problems import PreparedProblem
from gradebox_worker.sandbox.local import Confinement, LocalSandbox

RECENT_PROBLEMS = 1024  # how many inline problems stay prepared


class EmbeddedPool:
    def __init__(self, confinement: Confinement, size: int) -> None:
        self._confinement = confinement
        self._slots = Slots(confinement, size)
        self._loaded: dict[str, backlog.Reply] = {}
        self._recent: OrderedDict[str, backlog.Reply] = OrderedDict()

    async def __aenter__(self) -> "EmbeddedPool":
        await self._slots.start()
        try:
            with closing(LocalSandbox(self._confinement)) as sandbox:
                guards.require_walls(sandbox)
        except BaseException:
            await self._slots.close()
            raise
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._slots.close()

    async def load(self, problems: Iterable[Problem]) -> dict[str, ProblemError]:
        pending = {problem.digest: self._prepared(problem, batch="load") for problem in problems}
        refused = await backlog.gather_refusals(pending)
        self._loaded |= pending
        return refused

    async def grade(
        self, tasks: Sequence[Task], rules: Rules, on_grade: OnGrade | None = None
    ) -> list[Grade]:
        batch = object()
        # A bad problem fails its batch before any response has run.
        prepared = [self._prepared(task.problem, batch) for task in tasks]
        await backlog.gather(prepared)
        settings = to_json(rules)
        replies = [
            self._slots.backlog.submit(
                batch, (slot.GRADE, to_json(task.bare_item()), settings, problem.result())
            )
            for task, problem in zip(tasks, prepared, strict=True)
        ]
        return await backlog.gather_grades(replies, on_grade)

    async def prepared(self, problem: Problem) -> PreparedProblem:
        return PreparedProblem.from_bytes(await asyncio.shield(self._prepared(problem, batch="load")))

    async def capacity(self, *, fresh: bool = False) -> Capacity:
        working = self._slots.size - self._slots.broken
        if not working:
            raise SandboxError("no sandbox starts; the service's log says why")
        return Capacity(working, platform.python_version(), self._confinement.isolation)

    def _prepared(self, problem: Problem, batch: Hashable) -> backlog.Reply:
        future = self._loaded.get(problem.digest) or self._recent.pop(problem.digest, None)
        if future is None or (future.done() and isinstance(future.exception(), SandboxError)):
            future = self._slots.backlog.submit(batch, (slot.PREPARE, to_json(problem)))
        if problem.digest not in self._loaded:
            self._recent[problem.digest] = future
            if len(self._recent) > RECENT_PROBLEMS:
                self._recent.popitem(last=False)
        return future
