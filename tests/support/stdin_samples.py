"""Problems whose tests are data, and responses to them."""

import json

from gradebox import read_problems
from support.needs import shared
from support.samples import fenced

ADD = "print(sum(map(int, input().split())))"
SUMS = [("1 2\n", "3\n"), ("5 7\n", "12\n"), ("0 0\n", "0\n")]


def as_cases(pairs):
    return [{"input": given, "output": wanted} for given, wanted in pairs]


def on_stdin(*parts, cases=SUMS, **problem):
    """An item whose program is run on `cases`, pairs of an input and its output."""
    return {"problem": {"cases": as_cases(cases), **problem}, "response": fenced(*parts)}


def printing(text, expected, **problem):
    """An item whose program prints exactly `text`."""
    return on_stdin(f"print({text!r}, end='')", cases=[("", expected)], **problem)


def called(*parts, calls, entry_point="f", **problem):
    """An item whose `entry_point` gets `calls`, pairs of a list of arguments and its result."""
    pairs = [(json.dumps(arguments), json.dumps(result)) for arguments, result in calls]
    problem = {"calls": as_cases(pairs), "entry_point": entry_point, **problem}
    return {"problem": problem, "response": fenced(*parts)}


def outcomes(endpoint, items, **rules):
    """The outcome of each of the named items."""
    return dict(
        zip(items, (grade.outcome for grade in endpoint.grade(*items.values(), **rules)), strict=True)
    )


def failures(endpoint, items, **rules):
    """The detail of each of the named items that is not correct."""
    grades = endpoint.grade(*items.values(), **rules)
    return {name: grade.detail for name, grade in zip(items, grades, strict=True) if not grade.correct}


def grade_set(endpoint, items, *names, **rules):
    """Grades items of the shared sets with these names, each with its problem inline."""
    files = ["icpc.packages.tar.gz" if name == "icpc" else f"{name}.problems.jsonl.gz" for name in names]
    problems = read_problems(*(shared(f"sets/{file}") for file in files))
    inline = [{**item, "problem_id": None, "problem": problems[str(item["problem_id"])]} for item in items]
    return endpoint.grade(*inline, **rules)
