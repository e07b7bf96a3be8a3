import ast
import subprocess
import sys

import gradebox
from support.needs import ROOT


def test_importing_the_sdk_loads_none_of_the_servers_packages():
    code = "import sys\nfrom gradebox import *\nprint(*sys.modules)"
    loaded = set(
        subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        ).stdout.split()
    )
    assert not loaded & {
        "fastapi",
        "starlette",
        "uvicorn",
        "libcst",
        "gradebox_service",
        "gradebox_worker",
        "gradebox_runner",
    }


def test_every_public_name_exists():
    assert all(hasattr(gradebox, name) for name in gradebox.__all__)


def test_the_runner_needs_only_the_standard_library():
    imported = set()
    for path in (ROOT / "sandbox-image").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module)
    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {"gradebox_runner"}
