"""Measures a child from outside, in ways that the machine's load does not change.

CPU time comes from the kernel's clock for the process. Sleep is sampled: a sample counts only when no
thread is running or waiting for a core or the disk, and it counts for its planned interval, so a pause
of the whole machine adds nothing.
"""

import os
import random
import time

from gradebox_runner.protocol import PARSE_CPU_SECONDS

SLEEP_MARGIN_SECONDS = 1.0  # a check may sleep for its CPU limit plus this
MAX_THREADS = 1024
MAX_STALL_SECONDS = 120.0  # awake, yet given no CPU at all: the host is broken
_SAMPLE_SECONDS = (0.01, 0.03)  # drawn at random, so that a program cannot wake just for the samples


class Meter:
    def __init__(self, pid: int, cpu_seconds: float) -> None:
        self._pid = pid
        self._clock = (~pid << 3) | 2  # what clock_getcpuclockid(3) returns
        self._cpu_limit = cpu_seconds
        self._cpu_start = 0.0
        self._cpu_end = PARSE_CPU_SECONDS
        self.cpu_so_far = self._cpu_sampled = 0.0
        self._slept = self._stalled = 0.0
        self._threads = 1
        self._plan_sample()

    def start(self, cpu_seconds_so_far: float) -> None:
        self._cpu_start = cpu_seconds_so_far
        self._cpu_end = cpu_seconds_so_far + self._cpu_limit

    def cpu_seconds(self) -> float:
        return max(0.0, time.clock_gettime(self._clock) - self._cpu_start)

    def breach(self) -> str | None:
        self.cpu_so_far = time.clock_gettime(self._clock)
        if self.cpu_so_far > self._cpu_end:
            return "cpu"
        if self._slept > self._cpu_limit + SLEEP_MARGIN_SECONDS:
            return "sleep"
        return "threads" if self._threads > MAX_THREADS else None

    def wait_seconds(self) -> float:
        """How long the child can be left alone."""
        return max(0.0, min(self._sample_at - time.monotonic(), self._cpu_end - self.cpu_so_far))

    def sample(self) -> None:
        """Call when the child has nothing to read: one that waits on a full pipe is not sleeping."""
        if time.monotonic() < self._sample_at:
            return
        progress = self.cpu_so_far - self._cpu_sampled
        try:
            awake = self._any_thread_awake()
        except OSError:  # /proc is mounted with hidepid
            awake = progress > self._interval / 50
        if not awake:
            self._slept += self._interval
        self._stalled = self._stalled + self._interval if awake and not progress else 0.0
        if self._stalled > MAX_STALL_SECONDS:
            raise TimeoutError(f"a check got no CPU for {MAX_STALL_SECONDS:.0f} s")
        self._cpu_sampled = self.cpu_so_far
        self._plan_sample()

    def _plan_sample(self) -> None:
        self._interval = random.uniform(*_SAMPLE_SECONDS)
        self._sample_at = time.monotonic() + self._interval

    def _any_thread_awake(self) -> bool:
        awake, self._threads = _read_stat(f"/proc/{self._pid}/stat")
        if awake or not 1 < self._threads <= MAX_THREADS:
            return awake
        for thread in os.listdir(f"/proc/{self._pid}/task"):
            try:
                if _read_stat(f"/proc/{self._pid}/task/{thread}/stat")[0]:
                    return True
            except OSError:  # it ran to its end just now
                return True
        return False


def _read_stat(path: str) -> tuple[bool, int]:
    with open(path, "rb", buffering=0) as stat:
        fields = stat.read(2048).rpartition(b")")[2].split()
    return fields[0] in (b"R", b"D"), int(fields[17])
