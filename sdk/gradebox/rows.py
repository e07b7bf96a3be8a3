"""Reads the rows of a JSONL, JSON or parquet file, each with its place."""

import codecs
import gzip
import json
import os
import re
import sys
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from gradebox.errors import FileError

Path = str | os.PathLike[str]
# A byte order mark may stand between rows, where two files were concatenated.
_SPACE = re.compile(r"[\s\ufeff]*")
_DECODER = json.JSONDecoder()


class Row(NamedTuple):
    place: str  # file:line
    value: Any


def read_rows(path: Path, key: str) -> Iterator[Row]:
    """JSON is one value after another, or a list of them, or `{key: [...]}`. `-` is stdin."""
    name = "<stdin>" if path == "-" else os.fspath(path)
    data = _read_bytes(path, name)
    return (
        _parquet_rows(name, data)
        if data.startswith(b"PAR1")
        else _Scanner(name, _decode(name, data)).rows(key)
    )


def _parquet_rows(name: str, data: bytes) -> Iterator[Row]:
    import pyarrow.parquet  # slow to import, and most files are JSON

    try:
        rows = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data)).read().to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise FileError(f"{name}: the parquet data is damaged or cut short ({error})") from None
    for number, row in enumerate(rows, 1):
        # A table has null where a row lacks a field.
        yield Row(f"{name}:row {number}", {field: value for field, value in row.items() if value is not None})


def _read_bytes(path: Path, name: str) -> bytes:
    try:
        if path == "-":
            data = sys.stdin.buffer.read()
        else:
            with open(path, "rb") as file:
                data = file.read()
    except OSError as error:
        raise FileError(f"{name}: {error.strerror}") from None
    try:
        return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, zlib.error) as error:
        raise FileError(f"{name}: the gzip data is damaged or cut short ({error})") from None


def _decode(name: str, data: bytes) -> str:
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    try:
        text = data.decode(encoding, "surrogatepass")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FileError(f"{name}:{line}: not {encoding.upper()} text; save the file as UTF-8") from None
    return text if "\n" in text else text.replace("\r", "\n")


class _Scanner:
    def __init__(self, name: str, text: str) -> None:
        self._name = name
        self._text = text
        self._at = 0
        self._line = 1

    def rows(self, key: str) -> Iterator[Row]:
        wrapper = re.compile(rf'\{{\s*"{key}"\s*:\s*(?=\[)')
        while self._peek():
            if opening := wrapper.match(self._text, self._at):
                self._advance(opening.end())
                yield from self._list()
                self._expect("}", f"only `{key}` may stand in this object; pass settings as options")
            elif self._peek() == "[":
                yield from self._list()
            else:
                yield self._row()

    def _list(self) -> Iterator[Row]:
        self._advance(self._at + 1)
        while self._peek() != "]":
            yield self._row()
            if self._peek() != "]":
                self._expect(",", "broken JSON: expected `,` or `]` after a row")
        self._advance(self._at + 1)

    def _row(self) -> Row:
        place = f"{self._name}:{self._line}"
        try:
            value, end = _DECODER.raw_decode(self._text, self._at)
        except json.JSONDecodeError as error:
            raise FileError(
                f"{place}: broken JSON: {error.msg} (line {error.lineno}, column {error.colno})"
            ) from None
        except (ValueError, RecursionError) as error:
            raise FileError(f"{place}: unreadable JSON: {error}") from None
        self._advance(end)
        return Row(place, value)

    def _expect(self, character: str, complaint: str) -> None:
        if self._peek() != character:
            raise FileError(f"{self._name}:{self._line}: {complaint}")
        self._advance(self._at + 1)

    def _peek(self) -> str:
        space = _SPACE.match(self._text, self._at)
        assert space is not None
        self._advance(space.end())
        return self._text[self._at : self._at + 1]

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to
