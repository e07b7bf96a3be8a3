"""These tests run where only gradebox-client is installed, with the `gradebox` command on PATH."""

import os
import subprocess

import pytest
from transformers import AutoTokenizer

from gradebox import LocalService
from support.samples import EDGE_PROBLEMS
from support.trainers import MODEL, TOKEN

# Ray stays on this machine's loopback, and reports to nobody.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0", GRADEBOX_TOKEN=TOKEN)


@pytest.fixture(scope="session")
def tokenizer():
    return AutoTokenizer.from_pretrained(MODEL)


@pytest.fixture(scope="session")
def serve():
    def start(problems=(), *arguments):
        service = LocalService(problems, [f"--token={TOKEN}", *arguments])
        service.token = TOKEN
        return service

    return start


@pytest.fixture(scope="session")
def server(serve):
    with serve(EDGE_PROBLEMS) as service:
        yield service


@pytest.fixture(scope="session")
def empty_server(serve):
    with serve() as service:
        yield service


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    directory = tmp_path_factory.mktemp("data")
    subprocess.run(["gradebox", "dataset", "--problems", EDGE_PROBLEMS, "--out", directory], check=True)
    return directory
