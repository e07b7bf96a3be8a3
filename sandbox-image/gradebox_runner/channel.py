"""A child's ends of its two pipes."""

import json
import os
from typing import Any

from gradebox_runner import protocol

_read, _write = os.read, os.write  # the program may patch `os` and `json`
_to_json = json.JSONEncoder().encode


class Channel:
    def __init__(self, job_fd: int, result_fd: int) -> None:
        self._job_fd = job_fd
        self._result_fd = result_fd

    def receive(self) -> bytes:
        """The job, and after it any input. Raises EOFError once the worker has no more use for this child."""
        return self._exactly(protocol.SIZE.unpack(self._exactly(protocol.SIZE.size))[0])

    def _exactly(self, size: int) -> bytes:
        chunks = []
        while size:
            chunks.append(_read(self._job_fd, min(size, 1 << 16)))
            if not chunks[-1]:
                raise EOFError
            size -= len(chunks[-1])
        return b"".join(chunks)

    def send(self, tag: bytes, payload: bytes = b"") -> None:
        self.write(tag + payload + b"\n")

    def send_json(self, tag: bytes, payload: Any) -> None:
        self.send(tag, _to_json(payload).encode())

    def send_text(self, tag: bytes, text: str) -> None:
        self.send(tag, text.replace("\n", " ").encode("utf-8", "backslashreplace"))

    def write(self, data: bytes) -> None:
        if (written := _write(self._result_fd, data)) == len(data):
            return
        rest = memoryview(data)[written:]
        while rest:
            rest = rest[_write(self._result_fd, rest) :]
