"""Reads a JSON body, and refuses one that breaks a limit while it is still arriving."""

import hashlib
import json
from array import array
from itertools import accumulate
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

from fastapi import Request
from pydantic_core import from_json

from gradebox.errors import BrokenJSONError, LimitError, StorageError, TooLargeError
from gradebox_service.limits import ServiceLimits

IN_MEMORY_BYTES = 16 << 20  # a larger body waits in a temporary file until it is known to fit
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))
_MAX_ESCAPE = 6  # \u0000 for one byte
_ROW_OPENS = bytes([2, 3])  # from inside {"items": [ to inside an item


class Body(NamedTuple):
    value: Any
    digest: str


class Scanner:
    """Follows nesting, rows and the length of strings across chunks, without parsing."""

    def __init__(self, limits: ServiceLimits) -> None:
        self._limits = limits
        self._depth = self._rows = self._string_bytes = 0
        self._in_string = False
        self._backslash = b""

    def feed(self, chunk: bytes) -> None:
        text = (self._backslash + chunk).replace(b"\\\\", b"__").replace(b'\\"', b"__")
        self._backslash = b"\\" if text.endswith(b"\\") else b""
        parts = text.split(b'"')
        outside = b"".join(parts[self._in_string :: 2])
        self._follow(array("b", outside.translate(_STEPS, _NOT_BRACKETS)))
        self._string_bytes = len(parts[-1]) + (self._string_bytes if len(parts) == 1 else 0)
        self._in_string ^= len(parts) % 2 == 0
        # The exact length of a response is checked after parsing. This catches one that cannot fit.
        if (
            self._in_string
            and self._string_bytes > _MAX_ESCAPE * max(self._limits.max_response_bytes, 1 << 20) + 1024
        ):
            row = max(self._rows - 1, 0)
            raise TooLargeError(
                f"items[{row}]: a string is longer than {self._limits.response_limit}", item=row
            )

    def _follow(self, steps: "array[int]") -> None:
        depths = list(accumulate(steps, initial=self._depth))
        if max(depths) > self._limits.max_json_depth:
            raise LimitError(
                f"the body is nested too deeply: over {self._limits.max_json_depth} (--max-json-depth)"
            )
        if min(depths) < 0:
            raise BrokenJSONError("the body is not valid JSON: it closes a bracket that it never opened")
        self._depth = depths[-1]
        self._rows += bytes(depths).count(_ROW_OPENS)
        self._limits.check_count(self._rows)


def _parse(data: bytes) -> Any:
    try:
        return from_json(data)
    except ValueError:  # pydantic's parser is quicker, but refuses a lone surrogate: a response to grade
        return json.loads(data.decode("utf-8-sig", "surrogatepass"))


async def read_json(request: Request, limits: ServiceLimits) -> Body:
    too_large = TooLargeError(f"the body is larger than {limits.max_body_bytes} bytes (--max-body-bytes)")
    if int(request.headers.get("content-length", 0)) > limits.max_body_bytes:
        raise too_large
    scanner, digest = Scanner(limits), hashlib.sha256()
    try:
        with SpooledTemporaryFile(IN_MEMORY_BYTES) as spool:
            async for chunk in request.stream():
                if spool.tell() + len(chunk) > limits.max_body_bytes:
                    raise too_large
                scanner.feed(chunk)
                digest.update(chunk)
                spool.write(chunk)
            spool.seek(0)
            value = _parse(spool.read())
    except ValueError as error:
        raise BrokenJSONError(f"the body is not valid JSON in UTF-8: {error}") from None
    except OSError as error:
        raise StorageError(f"cannot hold the body in a temporary file: {error}") from error
    for rows in value.values() if isinstance(value, dict) else ():
        limits.check_count(len(rows) if isinstance(rows, list) else 0)
    return Body(value, digest.hexdigest())
