"""Starts the real commands for a benchmark, and reads its data."""

import argparse
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from gradebox import Client
from gradebox_worker.cores import usable_cores
from gradebox_worker.sandbox import DEFAULT_IMAGE

STEP = 128  # 16 prompts x 8 rollouts
_PROBLEM_FILES = ("leetcode_heldout.jsonl.gz", "leetcode_train.jsonl.gz")


@dataclass
class Deployment:
    client: Client
    pids: dict[str, int]


def options(description: str | None, default_mode: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="holds rollouts.jsonl.gz")
    parser.add_argument("--mode", choices=["embedded", "local", "docker"], default=default_mode)
    parser.add_argument("--image", default=DEFAULT_IMAGE, help="the sandbox image, for --mode docker")
    parser.add_argument("--repeats", type=int, default=5)
    return parser


def problem_files(arguments: argparse.Namespace) -> list[Path]:
    return [arguments.data / name for name in _PROBLEM_FILES]


@contextmanager
def deployed(arguments: argparse.Namespace) -> Iterator[Deployment]:
    """The API alone, or Redis, the API and a worker with that sandbox. Problems are prepared first."""
    gradebox = [sys.executable, "-m", "gradebox_service"]
    serve = [*gradebox, "serve", "--port=0", *(f"--problems={path}" for path in problem_files(arguments))]
    pids = {}
    with ExitStack() as stack:
        if arguments.mode != "embedded":
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = probe.getsockname()[1]
            directory = stack.enter_context(tempfile.TemporaryDirectory())
            redis = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--appendonly", "yes"]
            pids["redis"], _ = stack.enter_context(_running([*redis, "--dir", directory], "Ready to accept"))
            serve.append(f"--redis-url=redis://127.0.0.1:{port}")
            worker = [*gradebox, "worker", serve[-1], f"--sandbox={arguments.mode}"]
            pids["worker"], _ = stack.enter_context(
                _running([*worker, f"--sandbox-image={arguments.image}"], "Working")
            )
        pids["api"], log = stack.enter_context(_running(serve, "Listening on", "Prepared"))
        client = stack.enter_context(Client(re.findall(r"Listening on (\S+)", log)[0]))
        grader = client.grade([]).grader
        print(
            f"{arguments.mode}: {usable_cores()} cores, Python {grader.python}, {', '.join(grader.isolation)}"
        )
        yield Deployment(client, pids)


@contextmanager
def _running(command: list[str], *awaited: str) -> Iterator[tuple[int, str]]:
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            while not all(words in Path(log.name).read_text() for words in awaited):
                if process.poll() is not None:
                    sys.exit(Path(log.name).read_text())
                time.sleep(0.1)
            yield process.pid, Path(log.name).read_text()
        finally:
            process.terminate()
