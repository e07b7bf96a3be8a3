"""Rules 1 to 3: truncation, the answer, the program. Pure functions, linear in the response's length."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

_OPEN_TAG, _CLOSE_TAG = "<think>", "</think>"
_PYTHON_LABELS = ("", "python", "python3", "py")
_FENCE = re.compile(r"`{3,}")
_LABEL = re.compile(r"[\w+#-]*")


@dataclass(frozen=True)
class Program:
    source: str
    # For each block, its first line in the source and in the answer.
    block_lines: tuple[tuple[int, int], ...]
    response: str = field(repr=False)
    answer_start: int

    def response_line(self, source_line: int) -> int:
        index = bisect_right(self.block_lines, source_line, key=lambda block: block[0]) - 1
        in_source, in_answer = self.block_lines[max(index, 0)]
        return source_line - in_source + in_answer + self._lines_before

    @cached_property
    def _lines_before(self) -> int:
        """Thinking is most of a response, so it is counted only on demand, and copied only if it must be."""
        response, start = self.response, self.answer_start
        before = response if response.find("\r", 0, start) < 0 else _with_newlines(response[:start])
        return before.count("\n", 0, start)


def answer_start(response: str, thinking: str) -> int | None:
    """Rule 2. None if the thinking never closes."""
    closed_at = response.find(_CLOSE_TAG)
    if closed_at >= 0:
        return closed_at + len(_CLOSE_TAG)
    return None if thinking == "required" or _OPEN_TAG in response else 0


def is_truncated(finish_reason: str | None, truncated: bool | None, thinking_closed: bool) -> bool:
    """Rule 1."""
    if truncated or (finish_reason or "").strip().lower() == "length":
        return True
    caller_says_nothing = truncated is None and not finish_reason
    return caller_says_nothing and not thinking_closed


def extract_program(response: str, start: int) -> Program | None:
    """Rule 3, for the answer that begins at `start`."""
    blocks, block_lines = [], []
    source_line = 1
    for label, first_line, text in _fenced_blocks(_with_newlines(response[start:]).split("\n")):
        code = text.strip()
        if code and label.lower() in _PYTHON_LABELS:
            blank_lines = text.count("\n", 0, len(text) - len(text.lstrip()))
            blocks.append(code)
            block_lines.append((source_line, first_line + blank_lines))
            source_line += code.count("\n") + 2
    return Program("\n\n".join(blocks), tuple(block_lines), response, start) if blocks else None


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _fenced_blocks(lines: list[str]) -> Iterator[tuple[str, int, str]]:
    """Each block's label, the number of its first line, and its text."""
    fence = label = ""
    first = 0
    for index, line in enumerate(lines):
        if "```" not in line:
            continue
        if not fence:
            fence, label = _opening(line)
            first = index + 1
        elif (rest := _closing(line, fence)) is not None:
            yield label, first + 1, "\n".join([*lines[first:index], rest])
            fence = ""
    if fence:
        yield label, first + 1, "\n".join(lines[first:])


def _opening(line: str) -> tuple[str, str]:
    """The fence and the label of the block that this line opens. No fence if it opens none."""
    fences = list(_FENCE.finditer(line))
    last = fences[-1]
    info = line[last.end() :].rstrip()
    if len(fences) % 2 == 0 or "`" in info:  # inline code
        return "", ""
    if line[: last.start()].strip() and not _LABEL.fullmatch(info):  # prose that mentions a fence
        return "", ""
    return last[0], (info.split() or [""])[0]


def _closing(line: str, fence: str) -> str | None:
    """The code before the closing fence. A fence in the middle of a line, as in a string, closes nothing."""
    if line.lstrip().startswith(fence):
        return ""
    return line.rstrip().rstrip("`") if line.rstrip().endswith(fence) else None
