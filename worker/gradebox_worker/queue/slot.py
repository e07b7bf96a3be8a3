"""One slot of `gradebox worker`: a process that takes jobs from Redis until its stdin closes."""

import hashlib
import json
import logging
import os
import secrets
import socket
import sys
import threading
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from redis import RedisError
from rq import Queue
from rq.exceptions import DequeueTimeout, DeserializationError
from rq.job import Job

from gradebox.errors import GradeboxError, SandboxError
from gradebox.models import Item, Problem, Rules, to_json
from gradebox_runner.relay import runner_digest
from gradebox_worker import guards, logs, messages, queue
from gradebox_worker.grader import Grader
from gradebox_worker.problems import PreparedProblem
from gradebox_worker.sandbox import Sandbox
from gradebox_worker.sandbox.local import Confinement, LocalSandbox

CACHED_PROBLEMS = 128
log = logging.getLogger("gradebox")


class Slot:
    def __init__(self, sandbox: Sandbox, redis_url: str, health_file: str | None) -> None:
        self.stopping = threading.Event()
        self._sandbox = sandbox
        self._grader = Grader(sandbox)
        self._redis = queue.connect(redis_url)
        self._queue = queue.open_queue(self._redis)
        self._health_file = health_file
        self._name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}"
        # A prepared problem holds bytecode, and whether its reference loads depends on the packages.
        self._runner = hashlib.sha256(
            repr((sandbox.python, sandbox.packages, runner_digest())).encode()
        ).hexdigest()[:16]
        self._job: str | None = None
        self._prepared = lru_cache(CACHED_PROBLEMS)(self._fetch_prepared)

    def work(self) -> None:
        """Raises SandboxError if the sandbox cannot be restored, so that a broken slot takes no jobs."""
        finished = threading.Event()
        heart = threading.Thread(target=self._beat_until, args=[finished])
        heart.start()
        try:
            reachable = True
            while not self.stopping.is_set():
                try:
                    self._take_one()
                    reachable = True
                except RedisError as error:
                    if reachable:
                        log.warning("Waiting for Redis: %s", error)
                    reachable = False
                    self.stopping.wait(queue.BEAT_SECONDS / 2)
        finally:
            finished.set()
            heart.join()
            self._grader.close()

    def _take_one(self) -> None:
        try:
            # With a single queue RQ would move the id to a second list, which has no expiry.
            taken = Queue.dequeue_any([self._queue] * 2, 1, self._redis, serializer=self._queue.serializer)
        except DequeueTimeout:
            return
        if taken is None:
            return
        job = taken[0]
        self._job = job.id
        try:
            self._answer(job)
        finally:
            self._job = None

    def _answer(self, job: Job) -> None:
        try:
            api, digest, item, rules = job.args
        except (DeserializationError, ValueError):
            log.error("Dropping job %s, which gradebox did not write", job.id)
            self._redis.delete(job.key)
            return
        try:
            reply = queue.Reply(job.id, "ok", self._grade(digest, item, rules))
        except GradeboxError as error:
            reply = queue.Reply(job.id, error.code, error.message)
        key = queue.replies_key(api)
        self._redis.pipeline().rpush(key, reply.to_bytes()).expire(key, queue.JOB_TTL_SECONDS).delete(
            job.key
        ).execute()
        if reply.code == SandboxError.code:
            log.warning("Replacing a sandbox: %s", reply.payload)
            guards.require_walls(self._sandbox)

    def _grade(self, digest: str, item: dict[str, Any] | None, rules: dict[str, Any]) -> str:
        """Without an item, the job only asks whether the problem can be graded."""
        problem = self._prepared(digest)
        return (
            ""
            if item is None
            else to_json(self._grader.grade(Item(**item), problem, Rules(**rules))).decode()
        )

    def _fetch_prepared(self, digest: str) -> PreparedProblem:
        key = queue.prepared_key(digest, self._runner)
        if data := self._redis.get(key):
            return PreparedProblem.from_bytes(data)
        source = self._redis.get(queue.problem_key(digest))
        if source is None:
            raise queue.ProblemMissingError("Redis does not have the problem")
        prepared = self._grader.prepare(Problem(**json.loads(source)))
        self._redis.set(key, prepared.to_bytes(), ex=queue.PROBLEM_TTL_SECONDS)
        return prepared

    def _beat_until(self, finished: threading.Event) -> None:
        while not finished.is_set():
            with suppress(RedisError, OSError):
                beat = queue.Beat(
                    self._redis.time()[0], self._job, self._sandbox.python, self._sandbox.isolation
                )
                beating = self._redis.pipeline().hset(queue.SLOTS_KEY, self._name, json.dumps(beat))
                beating.expire(queue.SLOTS_KEY, 60).execute()
                if self._health_file:
                    Path(self._health_file).touch()
            finished.wait(queue.BEAT_SECONDS)
        with suppress(RedisError):
            self._redis.hdel(queue.SLOTS_KEY, self._name)


def _open_sandbox(kind: str, settings: bytes) -> Sandbox:
    if kind == "local":
        return LocalSandbox(Confinement.from_bytes(settings))
    from gradebox_worker.sandbox.docker import (
        DockerSandbox,
        DockerSettings,
    )  # a local slot is spared its memory

    return DockerSandbox(DockerSettings(**json.loads(settings)))


def main() -> None:
    """Says on stdout whether it started: an empty message, or why not."""
    options, sandbox_settings = messages.receive(sys.stdin.buffer)
    settings = json.loads(options)
    logs.configure(settings["log_format"])
    try:
        with closing(_open_sandbox(settings["sandbox"], sandbox_settings)) as sandbox:
            guards.require_walls(sandbox)
            slot = Slot(sandbox, settings["redis_url"], settings["health_file"])
            threading.Thread(target=_stop_at_end_of_input, args=[slot], daemon=True).start()
            with suppress(BrokenPipeError):
                messages.send(sys.stdout.buffer, b"")
            slot.work()
    except GradeboxError as error:
        with suppress(BrokenPipeError):
            messages.send(sys.stdout.buffer, error.message.encode())


def _stop_at_end_of_input(slot: Slot) -> None:
    os.read(0, 1)
    slot.stopping.set()
