"""How many cores this process may really use. In a pod or a Slurm job that is far fewer than the host has."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, cgroup_cores(Path("/proc/self")) or allowed)


def cgroup_cores(process: Path) -> int | None:
    """The tightest CPU quota on the process's cgroup and its ancestors, rounded up. `process` is in /proc."""
    quotas = []
    with suppress(OSError):
        quotas = [quota for directory in _cgroup_directories(process) if (quota := _quota(directory))]
    return math.ceil(min(quotas)) if quotas else None


def _cgroup_directories(process: Path) -> Iterator[Path]:
    own = {}
    for line in (process / "cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = Path(path)
    for line in (process / "mountinfo").read_text(errors="replace").splitlines():
        mount, _, source = line.partition(" - ")
        root, mount_point = map(Path, mount.split()[3:5])
        if path_in_tree := own.get(source.split()[0]):
            # A container often mounts only its own part of the tree.
            inner = path_in_tree.relative_to(root) if path_in_tree.is_relative_to(root) else Path()
            yield from (mount_point / part for part in (inner, *inner.parents))


def _quota(directory: Path) -> float | None:
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # "max" is no number
            quota, period = (int(word) for name in names for word in (directory / name).read_text().split())
            return quota / period if quota > 0 else None
    return None
