"""Runs a child's work on a fixed sample in the fork server, before any job exists.

Python fills caches, interns names and rewrites bytecode the first times that code runs. Done here, that is
inherited; done in each child, it copies a page of memory for every write.
"""

import marshal
from typing import Any

from gradebox_runner import interpreter, protocol, syntax, values

_SETUP = "".join(f"import {name}\nfrom {name} import *\n" for name in interpreter.PRELOADED)
_PROGRAM = """
class Solution:
    def solve(self, nums: List[int], grid: List[List[int]], words: List[str]) -> Optional[int]:
        return [sum(Counter(nums).values()), defaultdict(list)[0], len(deque(words)), f"{grid}"]

    def run_tests(self):
        assert self.solve([1], [[1]], ["a"])
"""


def rehearse() -> None:
    for _ in range(20):
        namespace: dict[str, Any] = {"__name__": "rehearsal"}
        setup = marshal.dumps(compile(_SETUP, "<setup>", "exec"))
        protocol.decode_job(protocol.encode_job(protocol.CallJob(setup, _PROGRAM, ""), 0))
        exec(marshal.loads(setup), namespace)
        syntax.find_definition(_PROGRAM, "run_tests", with_fingerprint=False)
        exec(syntax.compile_program(_PROGRAM), namespace)
        values.encode(namespace["Solution"]().solve([1], [[1]], ["a"]))
