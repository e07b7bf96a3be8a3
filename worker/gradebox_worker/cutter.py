"""The process in which libcst parses responses. See `evidence.py`."""

import gc
import json
import resource
import signal
import sys
from contextlib import suppress
from itertools import takewhile

import libcst

from gradebox_worker import messages

CPU_SECONDS = 2.0  # for one excerpt
MEMORY_BYTES = 1 << 30


def span_with_comments(window: list[str], statement_at: int) -> tuple[int, int]:
    """The slice of `window` that the statement at index `statement_at` owns, with its comments."""
    indented = window[statement_at][:1] in " \t"
    # A line before it keeps libcst from giving the leading comments to the module.
    module = libcst.parse_module("\n".join(["if 1:" if indented else "pass", *window, ""]))
    parent = libcst.ensure_type(module.body[0], libcst.If).body if indented else module
    statement = parent.body[0 if indented else 1]
    assert isinstance(statement, (libcst.SimpleStatementLine, libcst.BaseCompoundStatement))
    above = len(list(takewhile(_is_comment_at_this_indent, reversed(statement.leading_lines))))
    own_lines = module.code_for_node(statement).count("\n") - len(statement.leading_lines)
    return statement_at - above, statement_at + own_lines


def _is_comment_at_this_indent(line: libcst.EmptyLine) -> bool:
    return line.comment is not None and line.indent and not line.whitespace.value


def main() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.freeze()
    with suppress(EOFError, BrokenPipeError):
        while True:
            window, statement_at = json.loads(messages.receive(sys.stdin.buffer)[0])
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # its signal ends the process
            try:
                span = span_with_comments(window, statement_at)
            except Exception:
                span = None
            messages.send(sys.stdout.buffer, json.dumps(span).encode())
