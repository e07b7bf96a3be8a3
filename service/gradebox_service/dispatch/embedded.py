"""Grading on this machine, with neither Redis nor Docker."""

import asyncio
import json
import platform
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import closing

from gradebox.errors import GradeboxError, ProblemError, SandboxError
from gradebox.models import Grade, Problem, Rules, to_json
from gradebox_service.dispatch import Capacity, Task
from gradebox_service.dispatch.slots import Slots
from gradebox_worker import guards, slot
from gradebox_worker.sandbox.local import Confinement, LocalSandbox

RECENT_PROBLEMS = 1024  # how many inline problems stay prepared


class EmbeddedPool:
    def __init__(self, confinement: Confinement, size: int) -> None:
        self._confinement = confinement
        self._slots = Slots(confinement, size)
        self._loaded: dict[str, asyncio.Future[bytes]] = {}
        self._recent: OrderedDict[str, asyncio.Future[bytes]] = OrderedDict()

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
        """Prepares the problems and keeps them ready. Returns why each refused one is, by digest."""
        pending = {problem.digest: self._prepared(problem, batch="load") for problem in problems}
        self._loaded |= pending
        results = await asyncio.gather(*pending.values(), return_exceptions=True)
        for result in results:
            if isinstance(result, BaseException) and not isinstance(result, ProblemError):
                raise result
        return {
            digest: result
            for digest, result in zip(pending, results, strict=True)
            if isinstance(result, ProblemError)
        }

    async def grade(self, tasks: Sequence[Task], rules: Rules) -> list[Grade]:
        batch = object()
        # A bad problem fails its batch before any response has run.
        prepared = await _in_order([self._prepared(task.problem, batch) for task in tasks])
        settings = to_json(rules)
        replies = [
            self._slots.submit(batch, slot.GRADE, _item_json(task), settings, problem)
            for task, problem in zip(tasks, prepared, strict=True)
        ]
        try:
            return [Grade(**json.loads(reply)) for reply in await _in_order(replies)]
        finally:
            for reply in replies:
                if not reply.cancel() and not reply.cancelled():
                    reply.exception()  # marks it as seen

    async def capacity(self) -> Capacity:
        working = self._slots.size - self._slots.broken
        if not working:
            raise SandboxError("no sandbox starts; the service's log says why")
        return Capacity(working, platform.python_version(), self._confinement.isolation)

    def _prepared(self, problem: Problem, batch: Hashable) -> asyncio.Future[bytes]:
        future = self._loaded.get(problem.digest) or self._recent.pop(problem.digest, None)
        if future is None or (future.done() and isinstance(future.exception(), SandboxError)):
            future = self._slots.submit(batch, slot.PREPARE, to_json(problem))
            future.add_done_callback(lambda done: done.exception())  # its batch may have failed by then
        if problem.digest not in self._loaded:
            self._recent[problem.digest] = future
            if len(self._recent) > RECENT_PROBLEMS:
                self._recent.popitem(last=False)
        return future


def _item_json(task: Task) -> bytes:
    return to_json(task.item.model_copy(update={"problem": None, "problem_id": task.problem.digest}))


async def _in_order(futures: list[asyncio.Future[bytes]]) -> list[bytes]:
    """The results, or the error of the first that fails, marked with its index."""
    results = []
    for index, future in enumerate(futures):
        try:
            # Other batches may be waiting on the same future.
            results.append(future.result() if future.done() else await asyncio.shield(future))
        except GradeboxError as error:
            raise type(error)(error.message, item=index) from None
    return results
