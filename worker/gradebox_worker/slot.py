"""One slot of the embedded pool: a process that examines one program at a time for the service on its stdin.

Requests and replies are `messages`. The first request is the confinement; a reply starts with OK, or
with an error's code and then its message.
"""

import json
import sys
from contextlib import closing, suppress

from gradebox.errors import GradeboxError
from gradebox_worker import messages
from gradebox_worker.grader import Grader
from gradebox_worker.orders import Order
from gradebox_worker.problems import PreparedProblem
from gradebox_worker.sandbox.local import Confinement, LocalSandbox

PREPARE, GRADE, OK = b"prepare", b"grade", b"ok"


def main() -> None:
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    with suppress(EOFError, BrokenPipeError):
        try:
            grader = Grader(LocalSandbox(Confinement.from_bytes(messages.receive(requests)[0])))
        except GradeboxError as error:
            messages.send(replies, *_failure(error))
            return
        with closing(grader):
            messages.send(replies, OK, b"")
            while True:
                messages.send(replies, *_answer(grader, *messages.receive(requests)))


def _answer(grader: Grader, kind: bytes, *parts: bytes) -> tuple[bytes, bytes]:
    try:
        if kind == PREPARE:
            return OK, grader.prepare(json.loads(parts[0])).to_bytes()
        order, problem = parts
        return OK, grader.examine(
            PreparedProblem.from_bytes(problem), Order.from_json(json.loads(order))
        ).to_bytes()
    except GradeboxError as error:
        return _failure(error)


def _failure(error: GradeboxError) -> tuple[bytes, bytes]:
    return error.code.encode(), error.message.encode("utf-8", "backslashreplace")
