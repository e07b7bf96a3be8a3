"""A child's ends of a pair of pipes: to the worker, or between a judge and its response."""

import json
import os
from typing import Any

from gradebox_runner.wire import pristine, protocol

globals()["__builtins__"] = pristine.BUILTINS

_read, _write = os.read, os.write  # the program may patch `os` and `json`
_to_json = json.JSONEncoder().encode
_HEADER_BYTES = protocol.SIZE.size
_READ_BYTES = 1 << 16  # a full pipe


class Channel:
    def __init__(self, read_fd: int, write_fd: int) -> None:
        self.read_fd = read_fd
        self.write_fd = write_fd
        self._unread = b""

    def receive(self, max_bytes: int = 1 << 62) -> bytes:
        """The next message. Raises EOFError if the other end has closed, and ValueError if it is too long."""
        data = self._unread
        while len(data) < _HEADER_BYTES:
            data += self._read_some(512)  # most messages are short, and Python allocates what is asked for
        (size,) = protocol.SIZE.unpack_from(data)
        if size > max_bytes:
            raise ValueError("the message is too long")
        end = _HEADER_BYTES + size
        if (missing := end - len(data)) > 0:
            chunks = [data]
            while missing:
                chunks.append(self._read_some(min(missing, _READ_BYTES)))
                missing -= len(chunks[-1])
            data = b"".join(chunks)
        self._unread = data[end:]
        return data[_HEADER_BYTES:end]

    def _read_some(self, size: int) -> bytes:
        if not (chunk := _read(self.read_fd, size)):
            raise EOFError
        return chunk

    def send_message(self, message: bytes) -> None:
        """For another child's `receive`. The worker reads lines instead."""
        self.write(protocol.SIZE.pack(len(message)) + message)

    def send(self, tag: bytes, payload: bytes = b"") -> None:
        self.write(tag + payload + b"\n")

    def send_json(self, tag: bytes, payload: Any) -> None:
        self.send(tag, _to_json(payload).encode())

    def send_text(self, tag: bytes, text: str) -> None:
        self.send(tag, text.replace("\n", " ").encode("utf-8", "backslashreplace"))

    def write(self, data: bytes) -> None:
        if (written := _write(self.write_fd, data)) == len(data):
            return
        rest = memoryview(data)[written:]
        while rest:
            rest = rest[_write(self.write_fd, rest) :]
