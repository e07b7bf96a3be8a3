"""Confines the fork server, once, before it forks any child."""

import os
import signal
from contextlib import suppress
from typing import Any

from gradebox_runner.confine import kernel, landlock, namespaces, seccomp
from gradebox_runner.forkserver import interpreter


def confine(settings: dict[str, Any]) -> None:
    # A scheduler sends these to every process of a job. The service drains first, then closes the socket.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")  # short of memory, the kernel should kill a check, not the trainer
    syscall_filter = seccomp.server_filter()
    interpreter.prepare(settings["import_path"], settings["packages"])
    if "namespaces" in settings["layers"]:
        namespaces.enter(settings["readable"])
    kernel.drop_privileges()
    if "landlock" in settings["layers"]:
        landlock.restrict(settings["readable"], listable=settings["import_path"])
    try:
        syscall_filter.install()
    except OSError:
        raise OSError("the kernel refuses a seccomp filter, which Docker sandboxes need as well") from None
    open_null_streams()
    interpreter.limit_open_files()


def open_null_streams() -> None:
    null = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(null, stream)
    os.close(null)
