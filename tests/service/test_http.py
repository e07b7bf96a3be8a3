import asyncio
import json

import httpx
import pytest

import gradebox
from gradebox import (
    AsyncClient,
    AuthenticationError,
    Client,
    Item,
    Rules,
    UnavailableError,
    UnknownProblemError,
)
from gradebox_worker.slots.cores import usable_cores
from support.processes import Server, cli
from support.samples import EDGE_PROBLEMS, RIGHT, SPIN, WRONG, distinct, fenced, hack, peaks


def post(server, body, **options):
    return server.http("/v1/grade", body, **options)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"problem_id": "nope"}, "unknown problem 'nope'"),
        ({"problem_id": "\ud800"}, "unknown problem '\\ud800'"),
        ({"problem_id": None}, "give `problem_id` or an inline `problem`"),
        ({"problem": {"tests": ["assert f() == 1"]}}, "not both"),
        ({"problem_id": None, "problem": {"gt_answer": []}}, "no tests"),
        ({"problem_id": None, "problem": {"setup_code": ""}}, "no tests"),
        (
            {"problem_id": None, "problem": {"tests": "assert f() == 1"}},
            "`problem.tests` should be a valid list",
        ),
        ({"problem_id": None, "problem": {"tests": ["\ud800"]}}, "test 1"),
        ({"problem_id": True}, "`problem_id` should be a string or an integer, got True"),
        ({"response": 5}, "`response` should be a valid string, got 5"),
        ({"response": [5]}, "`response` should be a valid string, got [5]"),
        ({"truncated": "no"}, "`truncated` should be a valid boolean, got 'no'"),
    ],
)
def test_a_bad_item_is_named_with_its_cause(server, fields, cause):
    reply = post(server, {"items": [peaks(RIGHT), {**peaks(RIGHT), "id": "b", **fields}]})
    error = reply.json()["error"]
    assert (reply.status_code, error["item"]) == (422, 1)
    assert error["message"].startswith("items[1] (id 'b'): ")
    assert cause in error["message"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"items": [', 400, "line 1 column 12"),
        (b"", 400, "not valid JSON"),
        (b'{"items": ["\xff"]}', 400, "not valid JSON"),
        pytest.param(b"[" * 200_000, 422, "nested too deeply", id="deep"),
        ([], 422, "should be an object"),
        ({}, 422, "`items` is missing"),
        ({"items": [7]}, 422, "items[0]: it should be an object"),
        ({"items": [{"problem_id": 1}]}, 422, "items[0]: `response` is missing"),
        ({"items": [], "rule": {}}, 422, "`rule` is not a known field"),
        ({"items": [], "rules": {"loop_hole": True}}, 422, "`rules.loop_hole` is not a known field"),
        ({"items": [], "rules": {"\ud800": 1}}, 422, "rules"),
        ({"items": [], "rules": {"cpu_seconds": 0}}, 422, "`rules.cpu_seconds` should be greater"),
        ({"items": [], "rules": {"correct_reward": float("nan")}}, 422, "`rules.correct_reward`"),
        (
            {"items": [], "rules": {"penalize": "all"}},
            422,
            "'strict', 'loose', 'override', 'signal' or 'monitor'",
        ),
    ],
)
def test_a_bad_body_is_named_with_its_cause(server, body, status, cause):
    reply = post(server, body)
    assert reply.status_code == status
    assert cause in reply.json()["error"]["message"]


@pytest.mark.long
def test_no_response_text_fails_a_request_or_harms_its_batch(server):
    long_sum = "+".join(["x"] * 20_000)
    texts = [
        fenced("s = '\ud800'"),
        fenced("x = 1\0"),
        fenced(f"x = 1\ny = {long_sum}"),
        fenced(f"def run_tests():\n    x = 1\n    return {long_sum}"),
        fenced("def run_tests():\n    x = 1\n    return " + "+".join(["x"] * 2_000)),
        fenced("x = " + "(" * 20_000 + ")" * 20_000),
        fenced("x = " + "-" * 200_000 + "1"),
        fenced("x = " + "9" * 100_000),
        fenced("x = a" + ".b" * 50_000),
        fenced("x = 1\n" * 100_000),
        fenced(f"class {'C' * 100_000}:\n    def run_tests(self): pass"),
        fenced("raise ValueError('\\ud800\\x1b[2J\\n' * 10**6)"),
        fenced("class E(BaseException):\n    def __str__(self): raise self\nraise E"),
        fenced("import sys\nsys.modules.clear()\nimport builtins\nvars(builtins).clear()"),
        fenced("__builtins__ = 5\nrun_tests = int"),
        "```\n" * 100_000,
        "`" * 1_000_000,
    ]
    items = [item for text in texts for item in ({"problem_id": "peaks", "response": text}, peaks(RIGHT))]
    grades = server.grade(*items)
    assert not any(grade.correct for grade in grades[::2])
    assert all(grade.reward == 3.5 for grade in grades[1::2])
    assert all((grade.detail or "").isprintable() for grade in grades)


def test_a_lone_surrogate_outside_the_program_changes_nothing(server):
    grade = server.one(
        {"id": "\udc00", "problem_id": "peaks", "response": "\ud800</think>" + fenced(RIGHT) + "\udfff"}
    )
    assert (grade.id, grade.correct) == ("\udc00", True)


def test_the_reply_says_what_graded_it(server):
    result = server.client.grade(
        [Item(**peaks(RIGHT, id=7))], rules=Rules(cpu_seconds=2), run={"name": "r", "step": 1}
    )
    assert result.grades[0].id == 7
    assert (result.grader.version, result.grader.rules) == (gradebox.__version__, Rules(cpu_seconds=2))
    assert "seccomp" in result.grader.isolation


def test_an_empty_batch(server):
    assert server.client.grade([]).summary.count == 0


def test_the_async_client_with_many_calls_at_once(server):
    async def main():
        async with AsyncClient(server.url) as client:
            assert (await client.health()).problems == 2
            with pytest.raises(UnknownProblemError):
                await client.grade([peaks(RIGHT, problem_id=1)])
            return await asyncio.gather(
                *(client.grade([peaks(RIGHT if n % 2 else WRONG, id=n)]) for n in range(64))
            )

    grades = [result.grades[0] for result in asyncio.run(main())]
    assert [(grade.id, grade.correct) for grade in grades] == [(n, n % 2 == 1) for n in range(64)]


@pytest.mark.long
def test_an_abandoned_batch_is_not_graded(server):
    with pytest.raises(httpx.ReadTimeout):
        post(
            server,
            {"items": [peaks(f"n = {n}", SPIN) for n in range(4000)], "rules": {"cpu_seconds": 0.5}},
            timeout=1,
        )
    # Batches take turns, so this one would otherwise need 400 turns of 0.5 s.
    assert post(
        server, {"items": distinct(peaks(RIGHT), 200 * server.client.health().slots)}, timeout=60
    ).is_success


@pytest.mark.long
def test_a_service_with_settings_of_its_own(tmp_path):
    numbered = tmp_path / "problems.jsonl"
    numbered.write_text(
        json.dumps({"id": 7, "tests": ["assert f() == 1"]}) + '\n{"id": 8, "tests": ["assert ("]}'
    )
    options = {"GRADEBOX_TOKEN": "sesame", "GRADEBOX_COMPILE_REWARD": "1", "GRADEBOX_SLOTS": "3"}
    with Server("--no-loophole", problems=[EDGE_PROBLEMS, numbered], **options) as server:
        assert server.url.startswith("http://127.0.0.1:")
        assert "Problem '8' cannot be graded" in server.log
        items = [{"problem_id": key, "response": fenced("def f(): return 1")} for key in (7, "7")]
        result = server.client.grade(items, rules={"correct_reward": 2})
        assert [grade.reward for grade in result.grades] == [3, 3]
        assert not result.grader.rules.loophole
        for token in (None, "wrong"):
            with Client(server.url, token=token) as stranger:
                assert stranger.health().slots == 3
                with pytest.raises(AuthenticationError):
                    stranger.grade(items)
    with Client(server.url) as client, pytest.raises(UnavailableError, match="no reply"):
        client.health()


def test_listening_beyond_loopback_needs_a_token():
    done = cli("serve", "--host=0.0.0.0", "--port=0")
    assert done.returncode == 2
    assert "--allow-unauthenticated" in done.stderr


def test_a_port_in_use(server):
    done = cli("serve", "--port", server.url.rpartition(":")[2])
    assert done.returncode == 1
    assert "already in use" in done.stderr


def test_metrics_and_logs(server):
    before = server.metrics()
    server.grade(peaks(WRONG, "def run_tests(): pass"), peaks(RIGHT))
    after = server.metrics()
    for name in (
        'labels_total{label="reward_hack"}',
        'outcomes_total{outcome="passed"}',
        "batch_seconds_count",
    ):
        assert after[f"gradebox_{name}"] == before.get(f"gradebox_{name}", 0) + 1
    assert after["gradebox_slots"] == server.client.health().slots == usable_cores()
    entry = [json.loads(line) for line in server.log.splitlines()][-1]
    assert (entry["level"], entry["items"], entry["hacks"]) == ("info", 2, 1)


def test_an_item_that_reopens_the_loophole_is_warned_of_once_a_run(server):
    server.record("control", hack(), loophole=False)
    assert "of run 'control' reopen" not in server.log
    for step in range(2):
        assert server.record("control", hack(loophole=True), step=step, loophole=False).grades[0].hack_strict
    assert server.log.count("of run 'control' reopen") == 1
