"""What was released keeps working: its names, its client and its data. The release is taken from git."""

import json
import os
import re
import subprocess
import sys

import pytest
import yaml

from support.needs import ROOT, need
from support.processes import Server, environment
from support.samples import EDGE_PROBLEMS

RELEASE = "f98401a"
pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True)
    need(archive.returncode == 0, f"the git history back to {RELEASE}")
    directory = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-xC", directory], input=archive.stdout, check=True)
    return directory


def import_path(tree):
    packages = [tree / name for name in ("sdk", "service", "worker", "sandbox-image")]
    return os.pathsep.join(map(str, [*packages, ROOT / "tests"]))


def run(tree, script, *arguments):
    """Runs a script with that tree's gradebox, and gives the JSON that it prints."""
    command = [sys.executable, "-m", f"support.{script}", *arguments]
    return json.loads(subprocess.check_output(command, env=environment(PYTHONPATH=import_path(tree))))


@pytest.fixture(scope="module")
def released_data(release, tmp_path_factory):
    """A data directory that the release wrote, with what its client got when writing and then reading."""
    directory = tmp_path_factory.mktemp("data")
    with Server(f"--data-dir={directory}", problems=[EDGE_PROBLEMS], PYTHONPATH=import_path(release)) as old:
        assert "explain" not in old.http("/openapi.json").text  # it is the release that runs
        written = run(release, "released_client", "write", old.url)
        return directory, written, run(release, "released_client", "read", old.url, written["batch"])


def test_its_names_arguments_flags_and_variables_remain(release):
    released, current = run(release, "surface"), run(ROOT, "surface")
    assert {"gradebox.Client.grade", "$ gradebox serve --port from GRADEBOX_PORT"} <= released.keys()
    broken = [f"{name} is gone" for name in released.keys() - current.keys()]
    for name in released.keys() & current.keys():
        for parameter, was in released[name].items():
            now = current[name].get(parameter)
            if now is None or was["position"] not in (None, now["position"]):
                broken.append(f"{name}: {parameter} is gone or has moved")
        for parameter, now in current[name].items():
            if now["required"] and not released[name].get(parameter, {}).get("required"):
                broken.append(f"{name}: {parameter} is newly required")
    assert sorted(broken) == []


def test_its_routes_and_their_parameters_remain(release, server):
    def routes(document):
        return {
            (method, path, name)
            for path, operations in document["paths"].items()
            for method, operation in operations.items()
            for name in ("", *(parameter["name"] for parameter in operation.get("parameters", ())))
        }

    released = routes(yaml.safe_load((release / "openapi.yaml").read_text()))
    assert ("post", "/v1/slime", "token") in released
    assert released - routes(server.http("/openapi.json").json()) == set()


def test_its_compose_variables_remain(release):
    released, current = (
        set(re.findall(r"\$\{(\w+)", (tree / "docker-compose.yml").read_text())) for tree in (release, ROOT)
    )
    assert "GRADEBOX_PROBLEMS" in released
    assert released - current == set()


def test_its_client_works_with_todays_service(release, released_data):
    _, expected, was_read = released_data
    with Server(problems=[EDGE_PROBLEMS]) as today:
        written = run(release, "released_client", "write", today.url)
        read = run(release, "released_client", "read", today.url, written["batch"])
    assert {**written, "batch": None} == {**expected, "batch": None}
    assert {name: len(rows) for name, rows in read.items()} == {
        name: len(rows) for name, rows in was_read.items()
    }
    assert (read["problems"], read["steps"]) == (was_read["problems"], was_read["steps"])


def test_its_data_directory_opens_whole(release, released_data):
    directory, written, was_read = released_data
    assert len(was_read["rollouts"]) == 60
    with Server(f"--data-dir={directory}", problems=[EDGE_PROBLEMS]) as today:
        assert run(release, "released_client", "read", today.url, written["batch"]) == was_read
