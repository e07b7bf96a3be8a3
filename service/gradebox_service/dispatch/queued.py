"""Grading by workers behind Redis. `gradebox_worker.queue` explains the scheme."""

import asyncio
import itertools
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from redis import RedisError

from gradebox import __version__
from gradebox.errors import (
    NoRedisError,
    NoWorkersError,
    ProblemError,
    SandboxError,
    UnavailableError,
    error_type,
)
from gradebox.models import Problem
from gradebox_service.dispatch import Capacity, backlog
from gradebox_service.dispatch.backlog import Backlog, Request
from gradebox_service.dispatch.broker import Broker, Survey, Work
from gradebox_worker import queue
from gradebox_worker.orders import Order

JOBS_PER_SLOT = 6  # in Redis at most: enough that no slot waits, few enough that a new request does not
GATHER_SECONDS = 0.008  # between fetches of replies, while every slot has jobs waiting anyway
MISSES_BEFORE_LOST = 3  # surveys in a row; a slot's beat shows a job only a second after it took it
ATTEMPTS = 10  # higher than the embedded pool's, since a job also fails with any worker or Redis that dies
log = logging.getLogger("gradebox")
_Result = TypeVar("_Result")


class _LostJob(SandboxError):
    code = "job_lost"


@dataclass
class _Flight:
    request: Request[Work]
    sent: bool = False
    misses: int = 0


class QueuedPool:
    def __init__(self, redis_url: str, outage_seconds: float) -> None:
        self._broker = Broker(redis_url)
        self._where = queue.without_password(redis_url)
        self._outage_seconds = outage_seconds
        self._backlog = Backlog[Work]()
        self._flights: dict[str, _Flight] = {}
        self._lost_problems: set[str] = set()
        self._state: Capacity | UnavailableError = NoWorkersError("starting")
        self._well_at = time.monotonic()
        self._threads = ThreadPoolExecutor(4, "redis")
        self._surveying: asyncio.Future[Survey | None] | None = None
        self._loops: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> "QueuedPool":
        await self._survey()
        self._loops = [asyncio.create_task(loop()) for loop in (self._send, self._receive, self._watch)]
        return self

    async def __aexit__(self, *error: object) -> None:
        for loop in self._loops:
            loop.cancel()
        await asyncio.gather(*self._loops, return_exceptions=True)
        self._fail_all(UnavailableError("the service is stopping"))
        await self._withdraw_abandoned()
        self._threads.shutdown(wait=False)

    async def load(self, problems: Iterable[Problem]) -> dict[str, ProblemError]:
        await self.capacity()
        batch = object()
        replies = {problem.digest: self._backlog.submit(batch, Work(problem)) for problem in problems}
        return await backlog.gather_refusals(replies)

    async def submit(self, orders: Sequence[tuple[Problem, Order]]) -> list[backlog.Reply]:
        batch = object()
        return [self._backlog.submit(batch, Work(*each)) for each in orders]

    async def capacity(self, *, fresh: bool = False) -> Capacity:
        if fresh or not isinstance(self._state, Capacity):
            await self._survey()
        if not isinstance(self._state, Capacity):
            raise type(self._state)(self._state.message)
        return self._state

    async def _call(self, function: Callable[..., _Result], *arguments: object) -> _Result:
        return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)

    async def _send(self) -> None:
        numbers = itertools.count()
        while True:
            await self._backlog.changed.wait()
            self._backlog.changed.clear()
            slots = self._state.slots if isinstance(self._state, Capacity) else 0
            if len(self._flights) > JOBS_PER_SLOT * slots // 2:
                continue  # topping up for each reply would cost more than the jobs do
            window = JOBS_PER_SLOT * slots
            new = {}
            while len(self._flights) < window and (request := self._backlog.pop()):
                job_id = f"{self._broker.name}-{next(numbers)}"
                new[job_id] = self._flights[job_id] = _Flight(request)
            if new:
                lost, self._lost_problems = self._lost_problems, set()
                with suppress(RedisError):  # `_watch` will find these jobs missing
                    await self._call(
                        self._broker.send, {key: flight.request.work for key, flight in new.items()}, lost
                    )
                for flight in new.values():
                    flight.sent = True

    async def _receive(self) -> None:
        while True:
            try:
                for reply in await self._call(self._broker.receive):
                    self._settle(reply)
                if self._backlog:
                    await asyncio.sleep(GATHER_SECONDS)
            except RedisError:
                await asyncio.sleep(queue.BEAT_SECONDS / 2)

    def _settle(self, reply: queue.Reply) -> None:
        flight = self._flights.pop(reply.job, None)
        if flight is None:
            return  # given up for lost, and queued again under another id
        self._backlog.changed.set()
        request = flight.request
        if reply.code == "ok":
            request.settle(reply.payload.encode())
            return
        error = (error_type(reply.code) or SandboxError)(reply.payload)
        if isinstance(error, queue.ProblemMissingError):
            self._lost_problems.add(request.work.problem.digest)
        if isinstance(error, SandboxError):
            self._retry(request, error)
        else:
            request.settle(error)

    def _retry(self, request: Request[Work], error: SandboxError) -> None:
        log.warning("Queueing a job again: %s", error, extra={"fields": {"cause": error.code}})
        if request.fail(error, ATTEMPTS):
            self._backlog.put_first(request)

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(queue.BEAT_SECONDS)
            sent = {job_id: flight for job_id, flight in self._flights.items() if flight.sent}
            if survey := await self._survey():
                accounted_for = survey.queued | {beat.job for beat in survey.beats}
                for job_id, flight in sent.items():
                    flight.misses = 0 if job_id in accounted_for else flight.misses + 1
                    if flight.misses >= MISSES_BEFORE_LOST and job_id in self._flights:
                        del self._flights[job_id]
                        self._retry(flight.request, _LostJob("a worker or Redis lost the job"))
            if (
                not isinstance(self._state, Capacity)
                and time.monotonic() - self._well_at > self._outage_seconds
            ):
                self._fail_all(self._state)
            await self._withdraw_abandoned()
            self._backlog.changed.set()

    async def _survey(self) -> Survey | None:
        """Callers share one, so that a Redis that hangs cannot use up the threads."""
        if self._surveying is None or self._surveying.done():
            self._surveying = asyncio.ensure_future(self._survey_now())
        return await asyncio.shield(self._surveying)

    async def _survey_now(self) -> Survey | None:
        before, survey = self._state, None
        try:
            survey = await self._call(self._broker.survey)
        except RedisError as error:
            self._state = NoRedisError(f"Redis at {self._where} cannot be used: {error}")
        else:
            nobody = NoWorkersError(
                f"no workers of gradebox {__version__} are connected to Redis at {self._where}"
            )
            self._state = _capacity(survey.beats) if survey.beats else nobody
        if isinstance(self._state, Capacity):
            self._well_at = time.monotonic()
            if self._state != before:
                log.info("Workers offer %d slots", self._state.slots)
                self._backlog.changed.set()
        elif str(self._state) != str(before):
            log.warning("Cannot grade: %s", self._state)
        return survey

    def _fail_all(self, error: UnavailableError) -> None:
        self._backlog.fail_all(error)
        for flight in self._flights.values():
            flight.request.settle(error)

    async def _withdraw_abandoned(self) -> None:
        if abandoned := [
            key for key, flight in self._flights.items() if flight.sent and flight.request.reply.done()
        ]:
            for job_id in abandoned:
                del self._flights[job_id]
            with suppress(RedisError):
                await self._call(self._broker.withdraw, abandoned)


def _capacity(beats: list[queue.Beat]) -> Capacity:
    """Every Python in use, and only the walls that all slots have."""
    pythons = ", ".join(sorted({beat.python for beat in beats}))
    walls = [wall for wall in beats[0].isolation if all(wall in beat.isolation for beat in beats)]
    return Capacity(len(beats), pythons, walls)
