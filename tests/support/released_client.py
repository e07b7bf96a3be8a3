"""A user's program, written against the released client: `python released_client.py write|read URL`.

`write` makes every call that changes something, and `read` every other. Each prints what it got, as JSON.
"""

import asyncio
import json
import sys

import gradebox
from gradebox import trainers
from support.samples import EDGE_CASES, RIGHT, fenced

UPLOADED = {"id": "uploaded", "tests": ["assert Solution().countPeaks([1, 2, 1]) == 1"]}


def write(client):
    items = gradebox.read_items(EDGE_CASES)
    client.upload_problems([UPLOADED])
    right = {"problem_id": "uploaded", "response": fenced(RIGHT), "group": "g"}
    rules = gradebox.Rules(cpu_seconds=0.5, hack_penalty=1.0)
    results = [
        client.grade(items, rules=rules, run={"name": "kept", "step": 1, "note": "a note"}),
        client.grade([right], run=gradebox.Run(name="kept", step=2, split="validation")),
        asyncio.run(gradebox.AsyncClient(sys.argv[2]).grade([right], run={"name": "deleted"})),
    ]
    batch = client.submit([right], idempotency_key="once")
    results.append(client.wait(batch.id, poll_seconds=0.05))
    client.delete_run("deleted")
    try:
        client.grade([{**right, "problem_id": "absent"}])
    except gradebox.UnknownProblemError as error:
        refused = error.item
    changes = client.regrade("kept", rules={"loophole": False, "cpu_seconds": 0.5}).changes
    grades = [[grade.reward, grade.label, trainers.metrics(grade)] for one in results for grade in one.grades]
    return {"batch": batch.id, "grades": grades, "refused": refused, "changes": len(changes)}


def read(client, batch_id):
    replies = {
        "problems": client.problems(),
        "problem": [client.problem("uploaded")],
        "runs": client.runs(),
        "steps": client.steps("kept").steps,
        "rollouts": client.rollouts("kept").rollouts,
        "hacks": client.rollouts("kept", step=1, split="train", label="reward_hack", limit=3).rollouts,
        "batch": [client.batch(batch_id)],
    }
    assert client.health().status == "ok"
    return {name: [model.model_dump() for model in models] for name, models in replies.items()}


if __name__ == "__main__":
    action, url, *more = sys.argv[1:]
    with gradebox.Client(url, retry_seconds=0) as connected:
        print(json.dumps({"write": write, "read": read}[action](connected, *more), default=str))
