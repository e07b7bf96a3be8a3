"""Requests that wait for a slot, and the gathering of their replies. Both dispatchers use these."""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

from gradebox.errors import GradeboxError, ProblemError, SandboxError
from gradebox_service import metrics

Work = TypeVar("Work")
Reply = asyncio.Future[bytes]


@dataclass(eq=False)
class Request(Generic[Work]):
    work: Work
    reply: Reply = field(default_factory=asyncio.Future)
    failures: int = 0

    def settle(self, outcome: bytes | GradeboxError) -> None:
        if self.reply.done():
            return
        if isinstance(outcome, bytes):
            self.reply.set_result(outcome)
        else:
            self.reply.set_exception(outcome)
            self.reply.exception()  # its batch may have failed already; that needs no warning

    def fail(self, error: SandboxError, attempts: int) -> bool:
        """Counts a failure of ours, and says whether to try again. If not, it becomes the reply."""
        self.failures += 1
        if self.failures >= attempts:
            self.settle(SandboxError(f"{error} ({attempts} attempts)"))
            return False
        metrics.RETRIES.labels(error.code).inc()
        return True


class Backlog(Generic[Work]):
    """Batches take turns, so a single item never waits for the whole of a large batch."""

    def __init__(self) -> None:
        self.changed = asyncio.Event()
        self._queues: dict[Hashable, deque[Request[Work]]] = {}
        self._retries: deque[Request[Work]] = deque()

    def __bool__(self) -> bool:
        return bool(self._queues)

    def submit(self, batch: Hashable, work: Work) -> Reply:
        """Cancelling the future withdraws the request."""
        request = Request(work)
        self._queues.setdefault(batch, deque()).append(request)
        self.changed.set()
        return request.reply

    def put_first(self, request: Request[Work]) -> None:
        self._retries.append(request)
        self.changed.set()

    def pop(self) -> Request[Work] | None:
        while self._retries or self._queues:
            if self._retries:
                request = self._retries.popleft()
            else:
                batch = next(iter(self._queues))
                queue = self._queues.pop(batch)
                request = queue.popleft()
                if queue:
                    self._queues[batch] = queue
            if not request.reply.done():
                return request
        return None

    def fail_all(self, error: GradeboxError) -> None:
        while request := self.pop():
            request.settle(error)


async def gather(replies: Sequence[Reply], on_reply: Callable[[int, bytes], None] | None = None) -> None:
    """Waits for all, or raises the first error, with its index if an item could be at fault."""
    finished = asyncio.Future[None]()
    waiting = len(replies)

    def arrived(index: int, reply: Reply) -> None:
        nonlocal waiting
        if finished.done():
            return
        try:
            result = reply.result()
            if on_reply:
                on_reply(index, result)
        except GradeboxError as error:
            item = index if isinstance(error, (ProblemError, SandboxError)) else None
            finished.set_exception(type(error)(error.message, item=item))
        except Exception as error:
            finished.set_exception(error)
        else:
            waiting -= 1
            if not waiting:
                finished.set_result(None)

    for index, reply in enumerate(replies):
        reply.add_done_callback(partial(arrived, index))
    if replies:
        await finished


async def gather_refusals(replies: Mapping[str, Reply]) -> dict[str, ProblemError]:
    if replies:
        await asyncio.wait(replies.values())
    refused = {}
    for digest, reply in replies.items():
        try:
            reply.result()
        except ProblemError as error:
            refused[digest] = error
    return refused
