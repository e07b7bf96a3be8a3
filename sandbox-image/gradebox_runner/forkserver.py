"""The warm process that forks a child for each check. It learns pids and nothing else."""

import _socket
import gc
import json
import os
import random
import signal
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from gradebox_runner import heap, interpreter, protocol, rehearsal
from gradebox_runner.channel import Channel
from gradebox_runner.child import Child
from gradebox_runner.confine import kernel, landlock, namespaces, seccomp
from gradebox_runner.scope import Scopes
from gradebox_runner.stateless import Names

_PIPE_PAIR = struct.Struct("ii")


def main(control_fd: int) -> None:
    control = _socket.socket(fileno=control_fd)
    try:
        settings = json.load(sys.stdin)
        syscall_filter = _confine(settings)
    except Exception as error:
        control.send(protocol.describe_error(error).encode("utf-8", "replace"))
        return
    control.send(protocol.READY)
    if not settings["serves"]:
        os._exit(0)
    names = Names(settings["packages"])
    rehearsal.rehearse(names)
    new_child = partial(Child, names=names, scopes=Scopes())
    random.seed(0)
    gc.collect()
    heap.fill_gaps()
    gc.freeze()  # a child's collector would otherwise touch, and so copy, every inherited page
    with suppress(ConnectionError):
        _serve(control, syscall_filter, new_child)
    os._exit(0)


def _confine(settings: dict[str, Any]) -> seccomp.Filter:
    # A scheduler sends these to every process of a job. The service drains first, then closes the socket.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")  # short of memory, the kernel should kill a check, not the trainer
    syscall_filter = seccomp.Filter()
    interpreter.prepare(settings["import_path"], settings["packages"])
    if "namespaces" in settings["layers"]:
        namespaces.enter(settings["readable"])
    kernel.drop_privileges()
    if "landlock" in settings["layers"]:
        landlock.restrict(settings["readable"], listable=settings["import_path"])
    syscall_filter.try_install()
    _open_null_streams()
    interpreter.limit_open_files()
    return syscall_filter


def _serve(
    control: _socket.socket, syscall_filter: seccomp.Filter, new_child: Callable[[Channel], Child]
) -> None:
    server_pid = os.getpid()
    pid = 0
    try:
        while True:
            request, ancillary, _, _ = control.recvmsg(1, _socket.CMSG_SPACE(_PIPE_PAIR.size))
            if request == protocol.PEEK:
                control.send(protocol.REPLY.pack(_exit_code(pid)))
            elif request == protocol.REPLACE:
                _end(pid)
                pid = 0
                job_fd, result_fd = _PIPE_PAIR.unpack(ancillary[0][2])
                pid = kernel.fork()
                if pid == 0:
                    _become_child(control, server_pid, syscall_filter, new_child, job_fd, result_fd)
                os.close(job_fd)
                os.close(result_fd)
                control.send(protocol.REPLY.pack(pid))
            else:
                return
    finally:
        _end(pid)


def _end(pid: int) -> None:
    """Only this reaps a child, so its pid cannot be reused while the monitor still measures it."""
    if pid:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def _exit_code(pid: int) -> int:
    status = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    if status is None:
        return protocol.STILL_RUNNING
    return status.si_status if status.si_code == os.CLD_EXITED else -status.si_status


def _become_child(
    control: _socket.socket,
    server_pid: int,
    syscall_filter: seccomp.Filter,
    new_child: Callable[[Channel], Child],
    job_fd: int,
    result_fd: int,
) -> NoReturn:
    close, leave = os.close, os._exit  # the program may patch `os`
    try:
        channel = Channel(job_fd, result_fd)
        child = new_child(channel)
        try:
            control.close()
            kernel.die_with_parent(server_pid)
            _open_null_streams()  # flags set on an inherited descriptor would reach the next child
            syscall_filter.install()
            child.run()
        except BaseException as error:
            child.report_failure(error)
        channel.send(protocol.DONE)
        close(result_fd)  # wakes the monitor at once; exiting takes longer
    finally:
        leave(0)


def _open_null_streams() -> None:
    null = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(null, stream)
    os.close(null)
