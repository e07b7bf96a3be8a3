"""Batches, uploaded problems and idempotency keys."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from gradebox import ConflictError, NotFoundError, ProblemError, RequestError, StorageError
from support.processes import Server, wait_for
from support.samples import EDGE_PROBLEMS, RIGHT, SPIN, WRONG, fenced, peaks, returning


def constant(problem_id, value):
    return {"id": problem_id, "gt_answer": [f"assert f() == {value}"]}


def answering(problem_id, value):
    return {"problem_id": problem_id, "response": fenced(f"def f(): return {value}")}


def test_a_batch_gets_the_grades_that_a_call_gets(server):
    items = [
        peaks(RIGHT, id="\ud800"),
        peaks(WRONG, "def run_tests(): pass"),
        returning(1, "def f(): return 1"),
    ]
    waited = server.client.wait(server.client.submit(items, rules={"hack_penalty": 1}).id, poll_seconds=0.02)
    direct = server.client.grade(items, rules={"hack_penalty": 1})
    timeless = {"grades": {"__all__": {"cpu_seconds"}}}
    assert waited.model_dump(exclude=timeless) == direct.model_dump(exclude=timeless)


def test_a_batch_with_a_broken_problem_fails_by_name(server):
    batch = server.client.submit([peaks(RIGHT), returning("1/0", "pass")])
    with pytest.raises(ProblemError, match=r"items\[1\]"):
        server.client.wait(batch.id, poll_seconds=0.02)
    with pytest.raises(NotFoundError):
        server.client.batch("absent")


def graded(server):
    return sum(value for name, value in server.metrics().items() if name.startswith("gradebox_labels_total"))


@pytest.mark.parametrize("method", ["grade", "submit"])
def test_a_repeated_key_is_graded_once_and_must_have_the_same_body(server, method):
    def call(*items):
        reply = getattr(server.client, method)(
            items, rules={"cpu_seconds": 0.3}, idempotency_key=f"key-{method}"
        )
        return server.client.wait(reply.id, poll_seconds=0.02) if method == "submit" else reply

    before = graded(server)
    with ThreadPoolExecutor(3) as callers:
        replies = [*callers.map(call, [peaks(SPIN)] * 3), call(peaks(SPIN))]
    assert all(reply == replies[0] for reply in replies)
    assert graded(server) == before + 1
    with pytest.raises(ConflictError):
        call(peaks(RIGHT))


@pytest.mark.long
def test_problems_and_a_half_graded_batch_survive_a_kill(tmp_path):
    slow = [peaks(f"import time\ntime.sleep(0.1)  # {n}", RIGHT if n % 2 else WRONG, id=n) for n in range(40)]
    ids = [7, "a/../b c?é", ".."]
    with Server("--slots=1", "--data-dir", tmp_path, problems=[EDGE_PROBLEMS]) as first:
        first.client.upload_problems([constant(key, 1) for key in ids])
        batch = first.client.submit([*slow, returning(1, "def f(): return 1")], idempotency_key="k")
        wait_for(lambda: first.client.batch(batch.id).graded > 20)
        first.process.kill()
    with Server("--data-dir", tmp_path, "--correct-reward=1") as second:
        assert [(info.id, info.source) for info in second.client.problems()] == [
            (str(key), "upload") for key in ids
        ]
        assert [second.client.problem(key).id for key in ids] == ids
        assert (
            second.client.submit([*slow, returning(1, "def f(): return 1")], idempotency_key="k").id
            == batch.id
        )
        rewards = [grade.reward for grade in second.client.wait(batch.id, poll_seconds=0.05).grades]
        assert rewards == [0.5, 3.5] * 20 + [3.5]
        assert graded(second) < 41
        assert second.one(answering("7", 1)).correct


@pytest.mark.long
def test_an_upload_is_all_or_nothing_and_replaces_only_when_asked():
    with Server(problems=[EDGE_PROBLEMS]) as server:
        upload = server.client.upload_problems
        assert upload([constant("a", 1)]) == upload([constant("a", 1)])
        for bad, error, cause in (
            (constant("a", 2), ConflictError, "set `replace`"),
            (constant("peaks", 2), ConflictError, "--problems"),
            (constant("b", 2), RequestError, "same id"),
            (constant(None, 2), RequestError, "`id` is missing"),
            (constant("c", "1/0"), ProblemError, "ZeroDivisionError"),
            ({"id": "c"}, RequestError, "no tests"),
        ):
            with pytest.raises(error, match=rf"problems\[1\].*{cause}"):
                upload([constant("b", 1), bad])
        with pytest.raises(NotFoundError):
            server.client.problem("b")
        upload([constant("a", 2)], replace=True)
        assert server.one(answering("a", 2)).correct


@pytest.mark.long
def test_a_data_directory_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    with Server("--data-dir", tmp_path / "file" / "data") as server:
        with pytest.raises(StorageError, match="--data-dir"):
            server.client.upload_problems([constant("a", 1)])
        assert server.client.problems() == []
        assert server.one(returning(1, "def f(): return 1")).correct
