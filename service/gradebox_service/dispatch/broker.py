"""The API's side of Redis, as blocking calls. `gradebox_worker.queue` explains the scheme."""

import json
import secrets
import zlib
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from rq import Queue
from rq.serializers import JSONSerializer
from rq.utils import now, utcformat

from gradebox.models import Problem, to_json
from gradebox_worker import queue
from gradebox_worker.orders import Order

REMEMBERED_PROBLEMS = 1 << 16
_REPLIES_AT_ONCE = 1000
# KEYS: the queue, RQ's set of queues, the jobs. ARGV: the expiry, the common fields, each job's id and data.
_ENQUEUE = """
local fields = cjson.decode(ARGV[2])
for n = 3, #KEYS do
    redis.call('HSET', KEYS[n], 'data', ARGV[2 * n - 2], unpack(fields))
    redis.call('EXPIRE', KEYS[n], ARGV[1])
    redis.call('RPUSH', KEYS[1], ARGV[2 * n - 3])
end
redis.call('SADD', KEYS[2], KEYS[1])
for n = 1, 2 do redis.call('EXPIRE', KEYS[n], ARGV[1]) end
"""


def open_queue(redis: Any) -> Queue:
    return Queue(queue.QUEUE_NAME, connection=redis, serializer=JSONSerializer)


class Work(NamedTuple):
    problem: Problem
    order: Order | None = None  # without one, the job only prepares the problem


class Survey(NamedTuple):
    beats: list[queue.Beat]  # of the live slots
    queued: set[str]


class Broker:
    def __init__(self, url: str) -> None:
        self.name = secrets.token_hex(6)
        self._redis = queue.connect(url)
        self._queue = open_queue(self._redis)
        self._enqueue = self._redis.register_script(_ENQUEUE)
        # RQ builds one job, and all take their fields from it. Building each would double the API's work.
        job = self._queue.create_job(queue.JOB_FUNCTION, ttl=queue.JOB_TTL_SECONDS, description="grade")
        fields = {**job.to_dict(), "status": "queued", "data": ""}
        self._job_fields = {name: value for name, value in fields.items() if value != ""}
        self._sent: OrderedDict[str, None] = OrderedDict()  # digests of the problems that Redis has

    def send(self, jobs: Mapping[str, Work], lost_problems: Iterable[str]) -> None:
        for digest in lost_problems:
            self._sent.pop(digest, None)
        new = {
            work.problem.digest: work.problem
            for work in jobs.values()
            if work.problem.digest not in self._sent
        }
        if new:
            pipeline = self._redis.pipeline()
            for digest, problem in new.items():
                pipeline.set(queue.problem_key(digest), to_json(problem), ex=queue.PROBLEM_TTL_SECONDS)
            pipeline.execute()
        fields = {**self._job_fields, **dict.fromkeys(("created_at", "enqueued_at"), utcformat(now()))}
        common = json.dumps([str(part) for field in fields.items() for part in field])
        self._enqueue(
            [self._queue.key, Queue.redis_queues_keys, *(queue.JOB_KEY_PREFIX + job_id for job_id in jobs)],
            [queue.JOB_TTL_SECONDS, common, *(part for job in jobs.items() for part in self._job(*job))],
        )
        self._sent.update(dict.fromkeys(new))
        while len(self._sent) > REMEMBERED_PROBLEMS:
            self._sent.popitem(last=False)

    def _job(self, job_id: str, work: Work) -> tuple[str, bytes]:
        """RQ's data is a function, an instance, arguments and keywords, in zlib's format."""
        call: list[object] = [queue.JOB_FUNCTION, None, [self.name, work.problem.digest, work.order], {}]
        return job_id, zlib.compress(json.dumps(call).encode(), level=0)

    def receive(self) -> list[queue.Reply]:
        """Blocks until there is a reply, or for a second."""
        key = queue.replies_key(self.name)
        # Redis runs the commands after BLPOP once it has returned, so one round trip gets all that is there.
        pipeline = self._redis.pipeline(transaction=False).blpop(key, 1).lpop(key, _REPLIES_AT_ONCE)
        first, rest = pipeline.execute()
        return [queue.Reply(*json.loads(reply)) for reply in (*(first or ())[1:], *(rest or ()))]

    def survey(self) -> Survey:
        pipeline = self._redis.pipeline().time().hgetall(queue.SLOTS_KEY).lrange(self._queue.key, 0, -1)
        (seconds, _), slots, queued = pipeline.execute()
        beats = {name: queue.Beat(*json.loads(beat)) for name, beat in slots.items()}
        if dead := [name for name, beat in beats.items() if seconds - beat.at > queue.DEAD_AFTER_SECONDS]:
            self._redis.hdel(queue.SLOTS_KEY, *dead)
        return Survey([beats[name] for name in beats.keys() - dead], {job_id.decode() for job_id in queued})

    def withdraw(self, job_ids: Iterable[str]) -> None:
        pipeline = self._redis.pipeline()
        for job_id in job_ids:
            pipeline.lrem(self._queue.key, 1, job_id).delete(queue.JOB_KEY_PREFIX + job_id)
        pipeline.execute()
