"""Cuts an override out of its program, with the comments that belong to it.

libcst can crash on valid code, so it runs in a limited process (`cutter.py`) that executes nothing.
If it fails, only the excerpt is lost.
"""

import json
import subprocess
from contextlib import suppress

from gradebox_worker import messages
from gradebox_worker.orders import Excerpt
from gradebox_worker.processes import helper_command

MAX_EXCERPT_CHARACTERS = 100_000


class Cutter:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        with suppress(OSError):
            self._start()  # libcst is slow to import, so begin before it is needed

    def cut(self, source: str, first_line: int, last_line: int) -> Excerpt:
        """`first_line` to `last_line` is a statement. libcst sees only it and the comments around it."""
        lines = source.split("\n")
        start, end = first_line - 1, last_line
        while start > 0 and lines[start - 1].lstrip().startswith("#"):
            start -= 1
        while end < len(lines) and lines[end].lstrip()[:1] in ("#", ""):
            end += 1
        window = lines[start:end]
        if sum(map(len, window)) > MAX_EXCERPT_CHARACTERS:
            return Excerpt(None, first_line, last_line)
        around = lines[start : first_line - 1] + lines[last_line:end]
        if not any(map(str.strip, around)):
            # With no comment to assign, libcst would return these very lines, a millisecond later.
            return Excerpt("\n".join(lines[first_line - 1 : last_line]), first_line, last_line)
        if span := self._ask(window, first_line - 1 - start):
            return Excerpt("\n".join(window[span[0] : span[1]]), start + span[0] + 1, start + span[1])
        return Excerpt(None, first_line, last_line)

    def _ask(self, window: list[str], statement_at: int) -> list[int] | None:
        try:
            process = self._process if self._process and self._process.poll() is None else self._start()
            assert process.stdin is not None
            assert process.stdout is not None
            messages.send(process.stdin, json.dumps([window, statement_at]).encode())
            span: list[int] | None = json.loads(messages.receive(process.stdout)[0])
            return span
        except (OSError, EOFError):
            self.close()
            return None

    def _start(self) -> subprocess.Popen[bytes]:
        self.close()
        self._process = subprocess.Popen(
            helper_command("gradebox_worker.cutter"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        return self._process

    def close(self) -> None:
        if self._process is not None:
            with suppress(OSError), self._process:
                self._process.kill()
            self._process = None
