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
from gradebox_runner.protocol import Job, Limits

REPLY_TIMEOUT_SECONDS = 60.0
_READ_BYTES = 1 << 16  # a full pipe


class RunnerError(Exception):
    """The sandbox failed, through no doing of the response."""


class Ending(NamedTuple):
    """Why a child's output stopped."""

    reason: str  # "cpu", "sleep", "threads", "exit" or "signal"
    code: int = 0


class _Spare(NamedTuple):
    job_fd: int
    result_fd: int


class ForkServer:
    """Runs one check at a time, and keeps the next child forked and confined ahead."""

    def __init__(self, library: Library, layers: Sequence[str]) -> None:
        self._spare: _Spare | None = None
        self._spare_pid: int | None = None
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
            self._configure({**library._asdict(), "layers": list(layers)})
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
        self._fork_ahead()

    @contextmanager
    def run(self, job: Job, limits: Limits) -> Iterator["RunningChild"]:
        """Leaving the block kills the child. After a RunnerError this server is of no more use."""
        try:
            pid = self._await_spare()
            assert self._spare is not None
            (job_fd, result_fd), self._spare, self._spare_pid = self._spare, None, None
            try:
                _write_and_close(job_fd, protocol.encode_job(job, limits.memory_mb))
                self._fork_ahead()
                yield RunningChild(self, pid, result_fd, limits.cpu_seconds)
            finally:
                os.close(result_fd)
                self._control.send(protocol.REQUEST.pack(protocol.END, pid))
        except OSError as error:
            raise RunnerError(f"lost the fork server or its child: {error}") from error

    def exit_code(self, pid: int) -> int | None:
        self._await_spare()  # replies come in order
        self._control.send(protocol.REQUEST.pack(protocol.PEEK, pid))
        code = self._reply()
        return None if code == protocol.STILL_RUNNING else code

    def close(self) -> None:
        for fd in self._spare or ():
            os.close(fd)
        self._spare = None
        with suppress(OSError):
            if self._spare_pid is None:
                self._control.settimeout(1)
                self._spare_pid = self._reply()
            self._control.send(protocol.REQUEST.pack(protocol.END, self._spare_pid))
        self._control.close()
        try:
            self._process.wait(1)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _fork_ahead(self) -> None:
        job_read, job_write = os.pipe()
        result_read, result_write = os.pipe()
        self._spare = _Spare(job_write, result_read)
        try:
            socket.send_fds(
                self._control, [protocol.REQUEST.pack(protocol.FORK, 0)], [job_read, result_write]
            )
        finally:
            os.close(job_read)
            os.close(result_write)

    def _await_spare(self) -> int:
        if self._spare_pid is None:
            self._spare_pid = self._reply()
        return self._spare_pid

    def _reply(self) -> int:
        reply = self._control.recv(protocol.REPLY.size)
        if not reply:
            raise ConnectionError("the fork server is gone")
        return int(protocol.REPLY.unpack(reply)[0])


def _write_and_close(fd: int, data: bytes) -> None:
    try:
        os.set_blocking(fd, False)
        rest = memoryview(data)
        while rest := rest[os.write(fd, rest) :]:
            writable = select.poll()
            writable.register(fd, select.POLLOUT)
            if not writable.poll(REPLY_TIMEOUT_SECONDS * 1000):
                raise TimeoutError("the child does not read its job")
    finally:
        os.close(fd)


class RunningChild:
    def __init__(self, server: ForkServer, pid: int, result_fd: int, cpu_seconds: float) -> None:
        self._server = server
        self._pid = pid
        self._result_fd = result_fd
        self._meter = Meter(pid, cpu_seconds)
        self._clock_started = False
        self._breach: str | None = None
        self._readable = select.poll()
        self._readable.register(result_fd, select.POLLIN)

    def cpu_seconds(self) -> float:
        return self._meter.cpu_seconds() if self._clock_started else 0.0

    def read(self) -> bytes | Ending:
        """The child's next output, or why there will be no more."""
        while self._breach is None:
            # A breach takes effect after one more read, so that what the child wrote in time counts
            # however late this process got a core.
            self._breach = self._meter.breach()
            if not self._readable.poll(0 if self._breach else self._meter.wait_seconds() * 1000):
                self._meter.sample()
            elif (data := self._take()) is None:
                return self._await_exit()
            elif data:
                return data
        return Ending(self._breach)

    def _take(self) -> bytes | None:
        data = os.read(self._result_fd, _READ_BYTES)
        if not data:
            return None
        if not self._clock_started:
            self._clock_started = True
            self._meter.start(protocol.CLOCK.unpack_from(data)[0])
            self._breach = None  # it was measured against the limit for parsing
            return data[protocol.CLOCK.size :]
        return data

    def _await_exit(self) -> Ending:
        """The pipe is closed, but a program can do that and go on running."""
        while (code := self._server.exit_code(self._pid)) is None:
            if breach := self._meter.breach():
                return Ending(breach)
            time.sleep(min(0.002, self._meter.wait_seconds()))
            self._meter.sample()
        if code == -signal.SIGKILL:
            # A program's own SIGKILL arrives as SIGSYS (see confine/seccomp.py), so this came from outside.
            raise RunnerError("a check was killed from outside, perhaps because the host is out of memory")
        return Ending("signal", -code) if code < 0 else Ending("exit", code)
