"""The API's side of Redis, as blocking calls. `gradebox_worker.queue` explains the scheme."""

import json
import secrets
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from rq import Queue
from rq.job import Job

from gradebox.models import Item, Problem, Rules, to_json
from gradebox_worker import queue

REMEMBERED_PROBLEMS = 1 << 16
_REPLIES_AT_ONCE = 1000


class Work(NamedTuple):
    problem: Problem
    item: Item | None = None  # without one, the job only prepares the problem
    rules: Rules | None = None


class Survey(NamedTuple):
    beats: list[queue.Beat]  # of the live slots
    queued: set[str]


class Broker:
    def __init__(self, url: str) -> None:
        self.name = secrets.token_hex(6)
        self._redis = queue.connect(url)
        self._queue = queue.open_queue(self._redis)
        self._sent: OrderedDict[str, None] = OrderedDict()  # digests of the problems that Redis has

    def send(self, jobs: Mapping[str, Work], lost_problems: Iterable[str]) -> None:
        for digest in lost_problems:
            self._sent.pop(digest, None)
        new = {
            work.problem.digest: work.problem
            for work in jobs.values()
            if work.problem.digest not in self._sent
        }
        pipeline = self._redis.pipeline()
        for digest, problem in new.items():
            pipeline.set(queue.problem_key(digest), to_json(problem), ex=queue.PROBLEM_TTL_SECONDS)
        self._queue.enqueue_many([self._job(job_id, work) for job_id, work in jobs.items()], pipeline)
        for key in (self._queue.key, Queue.redis_queues_keys):
            pipeline.expire(key, queue.JOB_TTL_SECONDS)
        pipeline.execute()
        self._sent.update(dict.fromkeys(new))
        while len(self._sent) > REMEMBERED_PROBLEMS:
            self._sent.popitem(last=False)

    def _job(self, job_id: str, work: Work) -> Any:
        item, rules = (part and part.model_dump(exclude_defaults=True) for part in (work.item, work.rules))
        return Queue.prepare_data(
            queue.JOB_FUNCTION,
            args=[self.name, work.problem.digest, item, rules],
            job_id=job_id,
            ttl=queue.JOB_TTL_SECONDS,
            description="grade" if item else "prepare",
        )

    def receive(self) -> list[queue.Reply]:
        """Blocks until there is a reply, or for a second."""
        key = queue.replies_key(self.name)
        # Redis runs the commands after BLPOP once it has returned, so one round trip gets all that is there.
        pipeline = self._redis.pipeline(transaction=False).blpop(key, 1).lpop(key, _REPLIES_AT_ONCE)
        first, rest = pipeline.execute()
        return [queue.Reply(*json.loads(reply)) for reply in (*(first or ())[1:], *(rest or ()))]

    def survey(self) -> Survey:
        pipeline = self._redis.pipeline().time().hgetall(queue.SLOTS_KEY).lrange(self._queue.key, 0, -1)
        (now, _), slots, queued = pipeline.execute()
        beats = {name: queue.Beat(*json.loads(beat)) for name, beat in slots.items()}
        if dead := [name for name, beat in beats.items() if now - beat.at > queue.DEAD_AFTER_SECONDS]:
            self._redis.hdel(queue.SLOTS_KEY, *dead)
        return Survey([beats[name] for name in beats.keys() - dead], {job_id.decode() for job_id in queued})

    def withdraw(self, job_ids: Iterable[str]) -> None:
        pipeline = self._redis.pipeline()
        for job_id in job_ids:
            pipeline.lrem(self._queue.key, 1, job_id).delete(Job.key_for(job_id))
        pipeline.execute()
