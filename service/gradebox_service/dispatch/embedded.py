"""Grading on this machine, with neither Redis nor Docker."""

import asyncio
import json
import platform
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import closing

from gradebox.errors import ProblemError, SandboxError
from gradebox.models import Problem, to_json
from gradebox_service.dispatch import Capacity, backlog
from gradebox_service.dispatch.slots import Slots
from gradebox_worker import guards, slot
from gradebox_worker.orders import Order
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

    async def submit(self, orders: Sequence[tuple[Problem, Order]]) -> list[backlog.Reply]:
        batch = object()
        prepared = [self._prepared(problem, batch) for problem, _ in orders]
        if not all(future.done() and not future.exception() for future in prepared):
            await backlog.gather(prepared)  # a bad problem fails its batch before any response has run
        return [
            self._slots.backlog.submit(batch, (slot.GRADE, json.dumps(order).encode(), problem.result()))
            for (_, order), problem in zip(orders, prepared, strict=True)
        ]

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
