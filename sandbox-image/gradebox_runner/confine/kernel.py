"""System calls that the standard library does not wrap."""

import ctypes
import os
import signal
import struct

from gradebox_runner.confine.syscalls import this_architecture

libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long

_PR_SET_PDEATHSIG = 1
_PR_SET_DUMPABLE = 4
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522


def syscall(name: str, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(word) if isinstance(word, int) else word for word in arguments]
    result: int = libc.syscall(ctypes.c_long(this_architecture().numbers[name]), *words)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")
    return result


def prctl(option: int, *arguments: int | bytes) -> None:
    syscall("prctl", option, *arguments, *[0] * (4 - len(arguments)))


def drop_privileges() -> None:
    syscall("capset", struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24))
    prctl(_PR_SET_NO_NEW_PRIVS, 1)
    # No core dump, even to a crash handler, and no access through /proc for the same user's processes.
    prctl(_PR_SET_DUMPABLE, 0)


def die_with_parent(parent_pid: int) -> None:
    prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent_pid:
        raise ProcessLookupError("the fork server is gone")
