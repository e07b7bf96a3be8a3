"""Every row with an `expected` grade gets it, through HTTP and through the command line."""

import json

import pytest

from support.needs import shared
from support.processes import ALL_CORES, Server, cli
from support.samples import DATA, EDGE_CASES, EDGE_PROBLEMS, mismatches, rows


def through_http(endpoint, path):
    reply = endpoint.http("/v1/grade", {"items": rows(path)})
    return mismatches(rows(path), reply.raise_for_status().json()["grades"])


def through_cli(path, *arguments):
    done = cli("grade", path, *arguments, **ALL_CORES)
    assert done.returncode == 0, done.stderr
    return mismatches(rows(path), [json.loads(line) for line in done.stdout.splitlines()])


def test_edge_cases_through_http(server):
    assert len(rows(EDGE_CASES)) == 59
    assert through_http(server, EDGE_CASES) == {}


@pytest.mark.long
def test_edge_cases_through_the_cli():
    assert through_cli(EDGE_CASES, "--problems", EDGE_PROBLEMS) == {}


@pytest.mark.long
def test_rollouts_through_http_with_and_without_shared_checks(leetcode_files):
    items = rows(shared("rollouts.jsonl.gz"))
    with Server(problems=leetcode_files, **ALL_CORES) as server:
        sharing, plain = (
            [grade.model_dump(exclude={"cpu_seconds"}) for grade in server.grade(*items, share_checks=share)]
            for share in (True, False)
        )
        assert "cannot be graded" not in server.log
    assert mismatches(items, sharing) == {}
    assert [pair for pair in zip(sharing, plain, strict=True) if pair[0] != pair[1]] == []


@pytest.mark.long
def test_rollouts_through_the_cli(leetcode_files):
    files = [f"--problems={path}" for path in leetcode_files]
    assert through_cli(shared("rollouts.jsonl.gz"), *files) == {}


def test_edge_cases_through_compose(compose):
    assert through_http(compose, EDGE_CASES) == {}


def test_rollouts_through_compose(undisturbed):
    assert mismatches(rows(shared("rollouts.jsonl.gz")), undisturbed) == {}


def with_own_rules(endpoint, path):
    """Grades each row under its own `rules`."""
    replies = [endpoint.http("/v1/grade", {"items": [row], "rules": row.get("rules")}) for row in rows(path)]
    return mismatches(rows(path), [reply.raise_for_status().json()["grades"][0] for reply in replies])


@pytest.mark.parametrize("name", ["edge_tests", pytest.param("edge_faults", marks=pytest.mark.long)])
def test_edge_files_through_http(server, name):
    assert with_own_rules(server, DATA / f"{name}.jsonl") == {}


@pytest.mark.parametrize("name", ["edge_answers", "edge_faults", "edge_tests"])
def test_edge_files_through_compose(compose, name):
    assert with_own_rules(compose, DATA / f"{name}.jsonl") == {}
