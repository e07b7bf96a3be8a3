"""Quick cases of a stdin program may share a child. That must never change a grade."""

import ast
import textwrap

import pytest

from gradebox_runner.child import script_screen
from support.needs import shared
from support.samples import SPIN, rows
from support.stdin_samples import grade_set, on_stdin

ADMITTED = [
    "import sys\ninput = sys.stdin.readline\nS, M = input().split()\nprint(S)\nsys.exit()",
    "from collections import *\nimport math\nprint(math.gcd(*deque([4, 6])))",
    "class Tree:\n    def __init__(self): self.path = []\ndef f():\n    global t\n    t = Tree()",
    "import threading\nthreading.stack_size(1 << 26)\nthreading.Thread(target=print).start()",
]
# Each binds `count` to how many cases have run in its process.
COUNTERS = [
    "import math\nmath.count = count = getattr(math, 'count', 0) + 1",
    "import math\ntry: math.n += 1\nexcept AttributeError: math.n = 1\ncount = math.n",
    "import math as self\ntry: self.n += 1\nexcept AttributeError: self.n = 1\ncount = self.n",
    "import math\nself = math\ntry: self.n += 1\nexcept AttributeError: self.n = 1\ncount = self.n",
    "import sys\nsys.argv.append(1)\ncount = sys.argv.count(1)",
    "from sys import argv\nargv.append(1)\ncount = argv.count(1)",
    "argv.append(1)\ncount = argv.count(1)",
    "count = __builtins__['n'] = __builtins__.get('n', 0) + 1",
    "import math\ncount = vars(math)['n'] = vars(math).get('n', 0) + 1",
    "import math\ncount = math.__dict__['n'] = math.__dict__.get('n', 0) + 1",
    "import os\nos.environ['N'] = os.environ.get('N', '') + 'x'\ncount = len(os.environ['N'])",
    "import copy\ncount = copy.dispatch_table[0] = copy.dispatch_table.get(0, 0) + 1",
    "setrecursionlimit(getrecursionlimit() + 1)\ncount = getrecursionlimit() - 50_000",
]


@pytest.mark.parametrize("source", ADMITTED)
def test_ordinary_programs_are_admitted(source):
    assert script_screen.admits(ast.parse(source), with_implicit_imports=True)


def test_no_case_sees_an_earlier_one(server):
    def graded(answers):
        cases = [("", str(answer)) for answer in answers]
        items = (on_stdin(code, "print(count)", cases=cases, implicit_imports=True) for code in COUNTERS)
        return [grade.tests_passed for grade in server.grade(*items)]

    assert graded([1, 1, 1, 1]) == [4] * len(COUNTERS)
    assert graded([1, 1, 2, 3]) == [2] * len(COUNTERS)  # what sharing would give


ON_CASE_5 = [
    "pass",
    "print(0)",
    "1 / 0",
    "print(n)\nexit(1)",
    "print(n)\nexit()",
    SPIN,
    "sum(range(5_000_000))",
    "hoard = b'x' * (100 << 20)",
    "print(' ' * 100_000)",
    "import sys\nsys.setrecursionlimit(100)",
    "import threading\nthreading.Thread(target=print, args=[n]).start()\nexit()",
]


def comparable(grades):
    return [grade.model_dump(exclude={"cpu_seconds", "detail"}) for grade in grades]


@pytest.mark.parametrize("partial_credit", [False, True])
def test_sharing_changes_no_grade(server, partial_credit):
    deep = "def depth(n): return n and depth(n - 1)\ndepth(200)\nn = int(input())"
    cases = [(str(n), str(n)) for n in range(1, 9)]
    items = [
        on_stdin(
            f"{deep}\nif n == 5:\n{textwrap.indent(code, ' ')}\nprint(n)", cases=cases, memory_limit_mb=64
        )
        for code in ON_CASE_5
    ]
    on, off = (
        server.grade(*items, share_checks=share, partial_credit=partial_credit, cpu_seconds=0.5)
        for share in (True, False)
    )
    assert comparable(on) == comparable(off)
    assert [grade.correct for grade in on] == [
        True,
        False,
        False,
        False,
        True,
        False,
        True,
        False,
        True,
        True,
        True,
    ]


@pytest.mark.long
def test_sharing_changes_no_grade_of_real_programs(server):
    items = [
        *rows(shared("sets/taco.items.jsonl.gz"))[::40],
        *rows(shared("sets/lcb-stdin.items.jsonl.gz"))[::25],
    ]
    on, off = (grade_set(server, items, "taco", "lcb-stdin", share_checks=share) for share in (True, False))
    assert comparable(on) == comparable(off)
