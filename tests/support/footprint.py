"""What a service and its sandboxes hold while they have nothing to do."""

import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from support.processes import wait_for


class Footprint(NamedTuple):
    processes: int
    descriptors: int
    memory: int


def footprint_at_rest(box):
    """Waits until the same processes are asleep at two looks, which a leaked child or zombie prevents.

    A service behind Redis prepares its problems after it has begun to answer, and a look that falls between
    two of its children counts too little.
    """

    def at_rest():
        with suppress(psutil.NoSuchProcess):
            first = _asleep(box.processes())
            time.sleep(0.3)
            if first and first == _asleep(box.processes()):
                return Footprint(len(first), sum(map(_descriptors, first)), sum(map(_memory, first)))
        return None

    return wait_for(at_rest, 180)


def _asleep(processes):
    return all(process.status() == psutil.STATUS_SLEEPING for process in processes) and set(processes)


def _descriptors(process):
    try:
        return process.num_fds()
    except psutil.AccessDenied:  # only root may look at a fork server's
        return 0


def _memory(process):
    return process.memory_info().rss
