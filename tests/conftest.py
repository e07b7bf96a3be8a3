import json
import shutil

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from gradebox_worker.sandboxes.confinement import find_confinement
from support.containers import Compose, masked_sandbox_image
from support.needs import SHARED, need, shared
from support.processes import ALL_CORES, Server, cli
from support.samples import EDGE_PROBLEMS, LEETCODE

settings.register_profile("seeded", derandomize=True, max_examples=300, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """When tests run in parallel, all that need compose share one process, and so does each other file.

    The browser's tests take turns with compose's. A container that starts or stops changes the host's network
    interfaces, and Chromium then cancels the requests that it has under way (ERR_NETWORK_CHANGED).
    """
    for item in items:
        box = getattr(item, "callspec", None) and item.callspec.params.get("box")
        in_containers = "compose" in item.fixturenames or box in ("compose", "docker without either")
        in_turn = in_containers or not {"browser", "undisturbed"}.isdisjoint(item.fixturenames)
        item.add_marker(pytest.mark.xdist_group("compose" if in_turn else item.path.stem))
        if in_containers:
            item.add_marker(pytest.mark.long)


@pytest.fixture(scope="session")
def server():
    """One service for many tests, so each test needs run names that no other test uses."""
    with Server(problems=[EDGE_PROBLEMS], **ALL_CORES) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    # The headless shell is the same engine without the browser's windows, and opens a page in half the time.
    names = ("chromium-headless-shell", "chromium", "chromium-browser")
    chromium = next(filter(None, map(shutil.which, names)), None)
    need(chromium, "chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as launched:
        yield launched


@pytest.fixture(scope="session")
def leetcode_files():
    return [shared(name) for name in LEETCODE]


@pytest.fixture(scope="session")
def confinement():
    return find_confinement()


@pytest.fixture(scope="session")
def compose():
    leetcode = [SHARED / name for name in LEETCODE if (SHARED / name).exists()]
    with Compose([EDGE_PROBLEMS, *leetcode]) as stack:
        yield stack


@pytest.fixture(scope="session")
def image_without_landlock(compose):
    with masked_sandbox_image(compose.sandbox_image) as image:
        yield image


@pytest.fixture(scope="session")
def undisturbed(leetcode_files):
    """The grades of all the rollouts, from `gradebox grade` and so from the embedded service."""
    files = [f"--problems={path}" for path in leetcode_files]
    done = cli("grade", shared("rollouts.jsonl.gz"), *files, **ALL_CORES)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]
