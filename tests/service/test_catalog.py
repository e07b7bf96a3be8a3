"""The service's problems: big files, refused rows, and uploads to a shared data directory."""

import json

import pytest

from gradebox import ConflictError, ProblemError
from support.processes import Server, wait_for
from support.samples import fenced


def problem(key, expected):
    return {"id": key, "tests": [f"assert f() == {expected}"]}


def answering(key, result):
    return {"problem_id": key, "response": fenced(f"def f(): return {result}")}


@pytest.mark.long
def test_two_services_on_one_data_directory_cannot_disagree_about_a_problem(tmp_path):
    with Server("--data-dir", tmp_path) as first:
        with Server("--data-dir", tmp_path) as second:
            first.client.upload_problems([problem("p", 1)])
            with pytest.raises(ConflictError, match=r"problems\[1\].*a different problem has this id"):
                second.client.upload_problems([problem("new", 5), problem("p", 2)])
            with pytest.raises(ConflictError, match="another service on this data directory"):
                second.client.upload_problems([problem("p", 2)], replace=True)
            assert second.client.problems() == []
            second.client.upload_problems([problem("p", 1), problem("q", 3)])
            with pytest.raises(ConflictError, match="another service on this data directory"):
                first.client.upload_problems([problem("p", 2)], replace=True)
            assert first.one(answering("p", 1)).correct
            assert second.one(answering("p", 1)).correct
        first.client.upload_problems([problem("p", 2)], replace=True)
    with Server("--data-dir", tmp_path) as restarted:
        assert sorted(info.id for info in restarted.client.problems()) == ["p", "q"]
        assert restarted.one(answering("p", 2)).correct


@pytest.mark.long
def test_bad_rows_in_a_big_file_are_named_and_the_rest_is_served(tmp_path):
    padded = [{**problem(key, key), "note": "x" * (1 << 20)} for key in range(40)]
    bad = {
        "malformed": ({"tests": [1]}, r"problems:41: bad problem: `tests\[0\]`"),
        "dialogue": ({"official_tests": [], "interaction_format": "Ask."}, "interactive"),
    }
    slow = {"id": "slow", "cases": [{"input": "", "output": ""}], "time_limit_seconds": 100}
    rows = [*padded, *({"id": key, **row} for key, (row, _) in bad.items()), slow]
    path = tmp_path / "problems"
    path.write_text("\n".join(map(json.dumps, rows)))
    with Server(problems=[path]) as server:
        path.write_text("")
        assert server.one(answering(39, 39)).correct
        assert [info.id for info in server.client.problems()] == [str(row["id"]) for row in rows]
        wait_for(lambda: "Prepared 43 problems, and refused 3 of them" in server.log)
        assert "Problem 'slow' cannot be graded: `time_limit_seconds` is above the limit" in server.log
        for key, (_, cause) in bad.items():
            assert f"Problem '{key}' cannot be graded" in server.log
            with pytest.raises(ProblemError, match=cause):
                server.one(answering(key, 1))
