"""The outside of the sandbox: starts a fork server, hands jobs to its children and enforces their limits."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from gradebox_runner import launch, protocol
from gradebox_runner.library import Library
from gradebox_runner.meter import Meter

REPLY_TIMEOUT_SECONDS = 60.0
_READ_BYTES = 1 << 16  # a full pipe
# Waking for each of a hundred results costs more than they do. So they gather for an eighth of the time that
# the child has run, within these bounds, which is also how long it may run on after a wrong answer.
_GATHER_MILLISECONDS = (1, 8)
_LAST_LINE = b"\n" + protocol.DONE + b"\n"


class RunnerError(Exception):
    """The sandbox failed, through no doing of the response."""


class Ending(NamedTuple):
    """Why a child's output stopped."""

    reason: str  # "cpu", "sleep", "threads", "exit" or "signal"
    code: int = 0


class ForkServer:
    """Has one child at a time. The next is forked and confined as soon as the last has been reaped."""

    def __init__(self, library: Library, layers: Sequence[str], serves: bool = True) -> None:
        """Without `serves` it only shows that it can be confined, and exits."""
        self._pipes: tuple[int, ...] = ()  # our ends of the child's job and result pipes
        self._control, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._control.settimeout(REPLY_TIMEOUT_SECONDS)
        try:
            with theirs:
                self._process = subprocess.Popen(
                    launch.command("forkserver", theirs.fileno()),
                    env=launch.environment(),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    cwd="/",
                    start_new_session=True,
                )
        except OSError as error:
            self._control.close()
            raise RunnerError(f"cannot start {sys.executable}: {error}") from error
        try:
            self._configure({**library._asdict(), "layers": list(layers), "serves": serves})
            if serves:
                self._replace_child()
        except (OSError, RunnerError) as error:
            self.close()
            raise RunnerError(str(error)) from error

    def _configure(self, settings: dict[str, object]) -> None:
        assert self._process.stdin is not None
        with self._process.stdin as stdin:
            stdin.write(json.dumps(settings).encode())
        greeting = self._control.recv(4096)
        if greeting != protocol.READY:
            raise RunnerError(greeting.decode() or "the fork server exited at start")

    @contextmanager
    def run(self, job: bytes, cpu_seconds: float, takes_input: bool) -> Iterator["RunningChild"]:
        """Leaving the block kills the child. After a RunnerError this server is of no more use."""
        try:
            pid = self._reply()
            job_fd, result_fd = self._pipes
            child = RunningChild(self, job_fd, result_fd, Meter(pid, cpu_seconds), gathers=not takes_input)
            try:
                child.write(job)
                yield child
            finally:
                self._replace_child()
        except OSError as error:
            raise RunnerError(f"lost the fork server or its child: {error}") from error

    def exit_code(self) -> int | None:
        self._control.send(protocol.PEEK)
        code = self._reply()
        return None if code == protocol.STILL_RUNNING else code

    def close(self) -> None:
        self._close_pipes()
        self._control.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._process.kill()
        self._process.wait()

    def _close_pipes(self) -> None:
        pipes, self._pipes = self._pipes, ()
        for fd in pipes:
            os.close(fd)

    def _replace_child(self) -> None:
        self._close_pipes()
        job_read, job_write = os.pipe()
        result_read, result_write = os.pipe()
        self._pipes = (job_write, result_read)
        os.set_blocking(job_write, False)
        try:
            socket.send_fds(self._control, [protocol.REPLACE], [job_read, result_write])
        finally:
            os.close(job_read)
            os.close(result_write)

    def _reply(self) -> int:
        reply = self._control.recv(protocol.REPLY.size)
        if not reply:
            raise ConnectionError("the fork server is gone")
        return int(protocol.REPLY.unpack(reply)[0])


def _poller(fd: int, events: int) -> "select.poll":
    poller = select.poll()
    poller.register(fd, events)
    return poller


class RunningChild:
    def __init__(self, server: ForkServer, job_fd: int, result_fd: int, meter: Meter, gathers: bool) -> None:
        self._server = server
        self._job_fd = job_fd
        self._result_fd = result_fd
        self._meter = meter
        self._gathers = gathers
        self._unsent = bytearray()
        self._clock_started = self._pipe_was_full = self._pipe_closed = False
        self._breach: str | None = None
        self._tail = b""
        self.done = False
        self._hung_up = _poller(result_fd, 0)

    def write(self, message: bytes) -> None:
        """Never blocks, since the child may never read. `read` sends what did not fit."""
        self._unsent += protocol.SIZE.pack(len(message)) + message
        self._flush()

    def _flush(self) -> None:
        try:
            del self._unsent[: os.write(self._job_fd, self._unsent)]
        except BlockingIOError:
            pass
        except BrokenPipeError:  # `read` will find out why
            self._unsent.clear()

    def cpu_seconds(self) -> float:
        return self._meter.cpu_seconds() if self._clock_started else 0.0

    def read(self, wake_fd: int | None = None) -> bytes | Ending:
        """The child's next output, or why there will be no more.

        Empty after a few quiet milliseconds, or as soon as `wake_fd` can be read.
        """
        if self.done:
            return Ending("exit")
        if self._breach:
            if self._breach == "sleep" and not self._clock_started:
                raise RunnerError("a child does not read its job")
            return Ending(self._breach)
        # A breach takes effect after one more read, so that what the child wrote in time counts
        # however late this process got a core.
        self._breach = self._meter.breach()
        if self._pipe_closed:
            return self._await_exit()
        ready = _poller(self._result_fd, select.POLLIN)
        if wake_fd is not None:
            ready.register(wake_fd, select.POLLIN)
        if self._unsent:
            ready.register(self._job_fd, select.POLLOUT)
        elif self._gathers and not self._pipe_was_full:
            least, most = _GATHER_MILLISECONDS
            self._hung_up.poll(max(least, min(most, int(self._meter.cpu_so_far * 1000 / 8))))
        events = dict(ready.poll(0 if self._breach else self._meter.wait_seconds() * 1000))
        if self._job_fd in events:
            self._flush()
        if self._result_fd in events:
            return self._take()
        if not events:
            self._meter.sample()
        return b""

    def _take(self) -> bytes:
        data = os.read(self._result_fd, _READ_BYTES)
        self._pipe_closed = not data
        self._pipe_was_full = len(data) > _READ_BYTES // 2
        if data and not self._clock_started:
            self._clock_started = True
            self._meter.start(protocol.CLOCK.unpack_from(data)[0])
            self._breach = None  # it was measured against the limit for parsing
            data = data[protocol.CLOCK.size :]
        self._tail = (self._tail + data[-len(_LAST_LINE) :])[-len(_LAST_LINE) :]
        self.done = self._tail == _LAST_LINE
        return data.removesuffix(_LAST_LINE[1:]) if self.done else data

    def _await_exit(self) -> bytes | Ending:
        """The pipe is closed, but a program can do that and go on running."""
        code = self._server.exit_code()
        if code is None:
            time.sleep(_GATHER_MILLISECONDS[0] / 1000)
            self._meter.sample()
            return b""
        if code == -signal.SIGKILL:
            # A program's own SIGKILL arrives as SIGSYS (see confine/seccomp.py), so this came from outside.
            raise RunnerError("a check was killed from outside, perhaps because the host is out of memory")
        if self._breach:
            return Ending(self._breach)
        return Ending("signal", -code) if code < 0 else Ending("exit", code)
