"""Starts gradebox's own helper processes."""

import sys

_BOOTSTRAP = """\
import signal, sys
# A helper outlives a signal to the whole job, so that the service can drain. It ends with its stdin.
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
sys.path[:] = {path!r}
from {module} import main
main()
"""


def helper_command(module: str) -> list[str]:
    """Runs `module.main()` on this process's import path, which `python -m` would not."""
    return [sys.executable, "-c", _BOOTSTRAP.format(path=sys.path, module=module)]
