"""How a runner process is started: no site-packages, and none of the service's environment."""

import os
import sys

_BOOTSTRAP = """\
import sys
sys.path[:] = [*filter(None, sys.path), {root!r}]
from gradebox_runner.{module} import main
sys.path.pop()
main({arguments})
"""


def command(module: str, *arguments: int) -> list[str]:
    root = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    source = _BOOTSTRAP.format(root=root, module=module, arguments=", ".join(map(str, arguments)))
    return [sys.executable, "-S", "-c", source]


def environment() -> dict[str, str]:
    # A Python from a cluster's module system may not start without these two.
    needed = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "PYTHONHOME") if name in os.environ}
    return {
        **needed,
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "TZ": "UTC",
        "LD_BIND_NOW": "1",  # or every child would look up the same symbols again
        # A malloc arena or a BLAS pool for each thread would spend the address-space limit on nothing.
        "MALLOC_ARENA_MAX": "1",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
