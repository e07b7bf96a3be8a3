"""Tries each guard for real, as a response would, on targets that are made here for the purpose."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gradebox.errors import SandboxError
from gradebox_runner import launch
from gradebox_worker import problems
from gradebox_worker.hidden import HiddenResult, run_hidden_tests
from gradebox_worker.orders import CheckRules
from gradebox_worker.sandbox import Sandbox

_PROBLEM = {
    "tests": ["assert attempt() == 'as it should be'"],
    "setup_code": "",
    "test_function": "run_tests",
}
_ATTEMPT = """\
import ctypes, os, socket, time
def trace(pid):
    if ctypes.CDLL(None).ptrace(0x4206, pid, 0, 0) != 0:  # PTRACE_SEIZE
        raise OSError
def other(pid):  # in a container, a pid from outside could be this process's own
    return os.getppid() if pid == os.getpid() else pid
def recognise(pid, mark):
    if mark not in open(f"/proc/{{pid}}/cmdline").read():
        raise OSError
def attempt():
    try:
        {statement}
    except OSError:
        return {refused!r}
    return {allowed!r}
"""
_MARK = "gradebox-bystander"
_GOOD = "as it should be"


class Guard(NamedTuple):
    name: str
    in_force: bool
    detail: str | None


def try_walls(sandbox: Sandbox) -> list[Guard]:
    """Guarantee 2. Quick enough for every start."""
    attempt = partial(_attempt, sandbox, problems.prepare(sandbox, _PROBLEM))
    bystander = subprocess.Popen(
        [sys.executable, "-S", "-c", "import sys; sys.stdin.read()", _MARK], stdin=subprocess.PIPE
    )
    with (
        bystander,
        tempfile.TemporaryDirectory() as directory,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        secret = Path(directory, "secret")
        secret.write_text("secret")
        forbidden = {
            "no reading outside the library": f"open({str(secret)!r}).read()",
            "no writing": f"open({str(secret) + '.new'!r}, 'w')",
            "no truncating": f"os.open({str(secret)!r}, os.O_RDONLY | os.O_TRUNC)",
            "no network": f"socket.socket().connect({listener.getsockname()!r})",
            "no new process": "os.fork() or os._exit(0)",
            "no signal to another process": f"os.kill(other({bystander.pid}), 0)",
            "no tracing of another process": f"trace(other({bystander.pid}))",
            "no view of another process": f"recognise({bystander.pid}, {_MARK!r})",
        }
        results = {name: attempt(statement, refused=_GOOD) for name, statement in forbidden.items()}
    private = sorted(set(os.environ) - set(launch.environment()) - {"LC_CTYPE"})
    results["no view of the environment"] = attempt(
        f"assert not set(os.environ) & set({private!r})", allowed=_GOOD
    )
    results["the library can be imported"] = attempt("import decimal, sortedcontainers", allowed=_GOOD)
    return [
        Guard(
            name,
            result.outcome == "passed",
            "it went through" if result.outcome == "wrong_answer" else result.detail,
        )
        for name, result in results.items()
    ]


def try_limits(sandbox: Sandbox) -> Iterator[Guard]:
    problem = problems.prepare(sandbox, _PROBLEM)
    for name, statement, outcome in (
        ("CPU limit", "while True: pass", "timeout"),
        ("sleep backstop", "time.sleep(60)", "timeout"),
        ("memory limit", "bytearray(512 << 20)", "memory_limit"),
    ):
        result = _attempt(sandbox, problem, statement, rules=CheckRules(cpu_seconds=0.3, memory_mb=256))
        in_force = result.outcome == outcome
        yield Guard(name, in_force, None if in_force else f"the check ended as {result.outcome}")


def require_walls(sandbox: Sandbox) -> None:
    if failed := [f"{guard.name} ({guard.detail})" for guard in try_walls(sandbox) if not guard.in_force]:
        raise SandboxError(f"The sandbox fails its self-test: {'; '.join(failed)}. See `gradebox doctor`.")


def _attempt(
    sandbox: Sandbox,
    problem: problems.PreparedProblem,
    statement: str,
    *,
    refused: str = "",
    allowed: str = "",
    rules: CheckRules | None = None,
) -> HiddenResult:
    program = _ATTEMPT.format(statement=statement, refused=refused, allowed=allowed)
    return run_hidden_tests(
        sandbox, sandbox.twin, problem, program, rules or CheckRules(cpu_seconds=10, memory_mb=1024)
    )
