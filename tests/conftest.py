import pytest
from hypothesis import settings

from gradebox_worker.sandbox.local import find_confinement
from support.needs import shared
from support.processes import Server
from support.samples import EDGE_PROBLEMS, LEETCODE

settings.register_profile("seeded", derandomize=True, max_examples=300, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server():
    with Server(problems=[EDGE_PROBLEMS]) as running:
        yield running


@pytest.fixture(scope="session")
def leetcode_files():
    return [shared(name) for name in LEETCODE]


@pytest.fixture(scope="session")
def confinement():
    return find_confinement()
