"""Runs the real commands."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from gradebox import Client

SECRET = "the-service-s-own-secret"


def command(*arguments, mask=None):
    masking = [sys.executable, str(Path(__file__).with_name("mask.py")), mask] if mask else []
    return [*masking, sys.executable, "-m", "gradebox_service", *map(str, arguments)]


def environment(**variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GRADEBOX_")}
    return {**inherited, "SERVICE_SECRET": SECRET, **variables}


def cli(*arguments, mask=None, stdin=None, **variables):
    return subprocess.run(
        command(*arguments, mask=mask),
        env=environment(**variables),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=600,
    )


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.02)
    return result


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Daemon:
    """A gradebox command that keeps running, started and awaited until its log matches `ready`."""

    def __init__(self, *arguments, ready, mask=None, **variables):
        self._directory = tempfile.TemporaryDirectory()
        self._log = Path(self._directory.name, "log")
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                command(*arguments, mask=mask),
                env=environment(**variables),
                stderr=log,
                cwd=self._directory.name,
            )
        try:
            wait_for(lambda: re.search(ready, self.log) or self.process.poll() is not None, 180)
            assert self.process.poll() is None, self.log
        except BaseException:
            self.process.kill()
            raise

    @property
    def log(self):
        return self._log.read_text()

    def descendants(self, containing=""):
        found = []
        for process in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if not containing or containing in " ".join(process.cmdline()):
                    found.append(process)
        return found

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()
        self._directory.cleanup()


class Server(Daemon):
    def __init__(self, *arguments, problems=(), port=0, **options):
        files = [f"--problems={path}" for path in problems]
        super().__init__("serve", f"--port={port}", *files, *arguments, ready="Listening on", **options)
        self.problem_files = list(problems)
        self.url = re.search(r"Listening on (http://\S+)", self.log)[1].replace("0.0.0.0", "127.0.0.1")
        self.token = options.get("GRADEBOX_TOKEN")
        self.client = Client(self.url, token=self.token)

    def grade(self, *items, **rules):
        return self.client.grade(items, rules=rules).grades

    def one(self, item, **rules):
        return self.grade(item, **rules)[0]

    def __exit__(self, *error):
        self.client.close()
        super().__exit__(*error)
