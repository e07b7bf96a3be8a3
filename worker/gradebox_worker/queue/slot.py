"""One slot of `gradebox worker`: a process that takes jobs from Redis until its stdin closes."""

import hashlib
import json
import logging
import os
import secrets
import socket
import sys
import threading
import zlib
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from redis import RedisError

from gradebox.errors import GradeboxError, SandboxError
from gradebox_runner.relay import runner_digest
from gradebox_worker import guards, logs, messages, queue
from gradebox_worker.grader import Grader
from gradebox_worker.orders import Order
from gradebox_worker.problems import PreparedProblem
from gradebox_worker.sandbox import Sandbox
from gradebox_worker.sandbox.local import Confinement, LocalSandbox

CACHED_PROBLEMS = 128
# KEYS: the API's replies, the finished job, the queue. ARGV: the reply, its expiry, a job key's prefix or "".
REPLY_AND_TAKE = """
redis.call('RPUSH', KEYS[1], ARGV[1])
redis.call('EXPIRE', KEYS[1], ARGV[2])
redis.call('DEL', KEYS[2])
local id = ARGV[3] ~= '' and redis.call('LPOP', KEYS[3])
return id and {id, redis.call('HGET', ARGV[3] .. id, 'data')}
"""
log = logging.getLogger("gradebox")


class Slot:
    def __init__(self, sandbox: Sandbox, redis_url: str, health_file: str | None) -> None:
        self.stopping = threading.Event()
        self._sandbox = sandbox
        self._grader = Grader(sandbox)
        self._redis = queue.connect(redis_url)
        self._reply_and_take = self._redis.register_script(REPLY_AND_TAKE)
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
                    self._work_until_idle()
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

    def _work_until_idle(self) -> None:
        """Returns once the queue is empty, or the slot is stopping or has had a fault."""
        if not (popped := self._redis.blpop(queue.QUEUE_KEY, 1)):
            return
        taken = [popped[1], self._redis.hget(queue.JOB_KEY_PREFIX.encode() + popped[1], "data")]
        try:
            while taken:
                self._job = taken[0].decode(errors="replace")
                taken = self._answer(self._job, taken[1])
        finally:
            self._job = None

    def _answer(self, job_id: str, data: bytes | None) -> Any:
        """The next job's id and data, if there is one to go on with."""
        job_key = queue.JOB_KEY_PREFIX + job_id
        match _call_in(data):
            case [queue.JOB_FUNCTION, None, [str(api), str(digest), order], _]:
                try:
                    reply = queue.Reply(job_id, "ok", self._examine(digest, order))
                except GradeboxError as error:
                    reply = queue.Reply(job_id, error.code, error.message)
            case _:
                if data is not None:  # or else it was withdrawn
                    log.error("Dropping job %s, which gradebox did not write", job_id)
                    self._redis.delete(job_key)
                return None
        failed = reply.code == SandboxError.code
        go_on = not (failed or self.stopping.is_set())
        taken = self._reply_and_take(
            [queue.replies_key(api), job_key, queue.QUEUE_KEY],
            [reply.to_bytes(), queue.JOB_TTL_SECONDS, queue.JOB_KEY_PREFIX if go_on else ""],
        )
        if failed:
            log.warning("Replacing a sandbox: %s", reply.payload)
            guards.require_walls(self._sandbox)
        return taken

    def _examine(self, digest: str, order: object) -> str:
        """Without an order, the job only asks whether the problem can be graded."""
        problem = self._prepared(digest)
        return self._grader.examine(problem, Order.from_json(order)).to_bytes().decode() if order else ""

    def _fetch_prepared(self, digest: str) -> PreparedProblem:
        key = queue.prepared_key(digest, self._runner)
        if data := self._redis.get(key):
            return PreparedProblem.from_bytes(data)
        source = self._redis.get(queue.problem_key(digest))
        if source is None:
            raise queue.ProblemMissingError("Redis does not have the problem")
        prepared = self._grader.prepare(json.loads(source))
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


def _call_in(data: bytes | None) -> object:
    try:
        return json.loads(zlib.decompress(data or b""))
    except (zlib.error, ValueError):
        return None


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
