"""Runs a child's work on a fixed sample in the fork server, before any job exists.

Python fills caches, interns names and rewrites bytecode the first times that code runs. Done here, that is
inherited; done in each child, it copies a page of memory for every write.
"""

import os
import sys

from gradebox_runner import protocol, scope
from gradebox_runner.channel import Channel
from gradebox_runner.child import Child
from gradebox_runner.stateless import Names

_SETUP = "from collections import *\nfrom typing import *"
_PROGRAM = """
from typing import List
import heapq, math

class Solution:
    def solve(self, nums: List[int], grid: List[List[int]], words: List[str]) -> Optional[int]:
        print(sorted(nums), max(nums), math.inf)
        return [sum(Counter(nums).values()), defaultdict(list)[0], len(deque(words)), f"{grid}"]

    def run_tests(self):
        assert self.solve([1], [[1]], ["a"])
"""
_CALLS = ("Solution().solve([1], [[1]], ['a'])", "1", "True", "'a'", "[1]", "1 / 0")


class _Rehearsing(Child):
    def _limit_memory(self, memory_mb: int) -> None:
        """A lowered limit could not be raised again."""


def rehearse(names: Names) -> None:
    calls = protocol.pack_code([compile(call, "<test>", "eval") for call in _CALLS])
    job = protocol.HiddenJob(
        scope.compile_setup(_SETUP), _PROGRAM, "run_tests", False, (True, "Solution", "solve"), calls
    )
    data = protocol.encode_job(job, protocol.PARSE_MEMORY_MB)
    ours, theirs = os.pipe()
    null = os.open(os.devnull, os.O_WRONLY)
    for _ in range(20):
        os.write(theirs, protocol.SIZE.pack(len(data)) + data)
        _Rehearsing(Channel(ours, null), names, scope.Scopes()).run()
    for fd in (ours, theirs, null):
        os.close(fd)
    sys.stdout.flush()
    del sys.modules[scope.MODULE_NAME]
