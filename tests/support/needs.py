"""What some tests need and a user may lack. They skip and say why; in CI they fail."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("GRADEBOX_TEST_DATA", ROOT.parent / "shared" / "data"))


def need(available, what):
    if available:
        return
    if os.environ.get("CI"):
        pytest.fail(f"CI must have {what}")
    pytest.skip(f"needs {what}")


def shared(name):
    need((SHARED / name).exists(), f"{name} in {SHARED} (set GRADEBOX_TEST_DATA)")
    return SHARED / name
