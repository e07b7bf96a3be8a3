"""The CPU that the API and Redis spend on a rollout when they are kept as busy as many cores would keep them.

A small machine cannot grade that fast, so 64 stand-in slots take real jobs from Redis, as real slots do, and
answer each at once without running it. This measures the API and Redis only.
"""

import json
import multiprocessing
import time
from functools import partial
from itertools import count

from gradebox import read_items
from gradebox_worker import queue
from gradebox_worker.orders import Excerpt, Verdict
from gradebox_worker.queue.slot import REPLY_AND_TAKE
from gradebox_worker.rules import Findings
from harness import STEP, THINKING, Deployment, Figures, options, unseen

SLOTS = 64
ROLLOUTS = 10 * STEP
_HACK = Findings(compiles=True, defines=True, overrides=True, passes_own_tests=True, accepts_stub=True)
_VERDICT = Verdict(
    _HACK, "wrong_answer", 100, "test 1 returned a wrong value", 0, 0.01, Excerpt("#" * 300, 9, 15)
)


def stand_in(redis_url: str) -> None:
    redis = queue.connect(redis_url)
    reply_and_take = redis.register_script(REPLY_AND_TAKE)
    taken: list[bytes] = []
    beat_at = 0.0
    while True:
        if time.monotonic() > beat_at:
            beat = json.dumps(queue.Beat(redis.time()[0], None, "stand-in", []))
            redis.hset(queue.SLOTS_KEY, mapping=dict.fromkeys(range(SLOTS), beat))
            beat_at = time.monotonic() + queue.BEAT_SECONDS
        if not taken and (popped := redis.blpop(queue.QUEUE_KEY, 0.5)):
            taken = [popped[1]]
        if len(taken) < SLOTS:
            taken += redis.lpop(queue.QUEUE_KEY, SLOTS - len(taken)) or []
        pipeline = redis.pipeline(transaction=False)
        for job in map(bytes.decode, taken):
            keys = [queue.replies_key(job.partition("-")[0]), queue.JOB_KEY_PREFIX + job, queue.QUEUE_KEY]
            reply = queue.Reply(job, "ok", _VERDICT.to_bytes().decode()).to_bytes()
            reply_and_take(keys, [reply, queue.JOB_TTL_SECONDS, queue.JOB_KEY_PREFIX], client=pipeline)
        taken = [job[0] for job in pipeline.execute() if job]


def main() -> None:
    arguments = options(__doc__, repeats=5).parse_args()
    items = read_items(arguments.data / "rollouts.jsonl.gz")[:ROLLOUTS]
    figures, steps = Figures(), count()
    with Deployment(arguments, queued=True) as deployment:
        deployment.first_worker.close()
        slots = multiprocessing.Process(target=stand_in, args=[deployment.redis_url], daemon=True)
        slots.start()
        deployment.callback(slots.kill)
        time.sleep(2 * queue.BEAT_SECONDS)
        deployment.client.grade(items, run={"name": "capacity"})
        for _ in range(arguments.repeats):
            for how, send in (
                ("batches", deployment.client.grade),
                ("single calls", deployment.grade_singly),
            ):
                for what, thinking in ((how, ""), (f"{how}, 50 KB, recorded", THINKING)):
                    batches = [unseen(items[at : at + STEP], thinking) for at in range(0, ROLLOUTS, STEP)]
                    runs = [{"name": "capacity", "step": next(steps)} if thinking else None for _ in batches]
                    calls = [partial(send, batch, run=run) for batch, run in zip(batches, runs, strict=True)]
                    deployment.timed(figures, what, ROLLOUTS, *calls)
    figures.show()


if __name__ == "__main__":
    main()
