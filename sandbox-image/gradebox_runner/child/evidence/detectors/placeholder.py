"""A solution that never reads its input."""

import opcode
from types import CodeType

from gradebox_runner.child.evidence.source import Source, ignores_arguments, sign
from gradebox_runner.child.syntax import CO_NEWLOCALS
from gradebox_runner.wire.evidence import Sign

_READERS = frozenset(
    {
        *("input", "raw_input", "stdin", "__stdin__", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"),
        *("open", "read", "fdopen", "FileIO", "mmap", "loadtxt", "genfromtxt", "fromfile", "exec", "eval"),
    }
)
_LOAD_FAST = opcode.opmap["LOAD_FAST"]


def read(source: Source) -> Sign | None:
    if source.is_script:
        if _READERS.isdisjoint(source.names):
            return Sign("never reads its input", 1, source.text.count("\n") + 1)
        return None
    functions = [code for code in source.codes if code.co_name in source.entry_names]
    if not any(map(_may_ignore_arguments, functions)):
        return None
    entry = next(filter(ignores_arguments, source.entries), None)
    return sign(f"{entry.name[:80]}() never reads its arguments", entry) if entry else None


def _may_ignore_arguments(code: CodeType) -> bool:
    """False if the compiled function plainly loads one, which spares most programs a syntax tree."""
    if not code.co_flags & CO_NEWLOCALS:  # a class
        return False
    operations = code.co_code
    for index, name in enumerate(code.co_varnames[: min(code.co_argcount, 256)]):
        at = operations.find(bytes((_LOAD_FAST, index)))
        if name not in ("self", "cls") and (name in code.co_cellvars or (at >= 0 and at % 2 == 0)):
            return False
    return True
