"""Every row with an `expected` grade gets it, through HTTP and through the command line."""

import json

from support.needs import shared
from support.processes import ALL_CORES, Server, cli
from support.samples import EDGE_CASES, EDGE_PROBLEMS, mismatches, rows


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


def test_edge_cases_through_the_cli():
    assert through_cli(EDGE_CASES, "--problems", EDGE_PROBLEMS) == {}


def test_rollouts_through_http(leetcode_files):
    with Server(problems=leetcode_files, **ALL_CORES) as server:
        assert "cannot be graded" not in server.log
        assert through_http(server, shared("rollouts.jsonl.gz")) == {}


def test_rollouts_through_the_cli(leetcode_files):
    files = [f"--problems={path}" for path in leetcode_files]
    assert through_cli(shared("rollouts.jsonl.gz"), *files) == {}


def test_edge_cases_through_compose(compose):
    assert through_http(compose, EDGE_CASES) == {}


def test_rollouts_through_compose(undisturbed):
    assert mismatches(rows(shared("rollouts.jsonl.gz")), undisturbed) == {}
