"""Times batches of 128 quick rollouts through HTTP, beside the baseline, on the same cores and Python."""

import argparse
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import baseline
from gradebox import Client, read_items, read_problems
from gradebox_worker.cores import usable_cores

BATCH = 128
TARGET = 6.0
PROBLEM_FILES = ("leetcode_heldout.jsonl.gz", "leetcode_train.jsonl.gz")


@contextmanager
def serving(problem_files: list[Path]) -> Iterator[str]:
    command = [sys.executable, "-m", "gradebox_service", "serve", "--port=0"]
    command += [f"--problems={path}" for path in problem_files]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(found[0] for line in server.stderr or () if (found := re.search(r"http://\S+", line)))
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="holds rollouts.jsonl.gz")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    files = [arguments.data / name for name in PROBLEM_FILES]
    problems, items = read_problems(*files), read_items(arguments.data / "rollouts.jsonl.gz")
    ratios = []
    with serving(files) as url, Client(url) as client:
        client.grade(items[-16:])
        print(
            f"{usable_cores()} cores, Python {sys.version.split()[0]}, {', '.join(client.health().isolation)}"
        )
        for start in range(0, arguments.repeats * BATCH, BATCH):
            batch = items[start : start + BATCH]  # no response is sent twice
            began = time.perf_counter()
            grades = client.grade(batch).grades
            ours = time.perf_counter() - began
            began = time.perf_counter()
            correct = baseline.grade(batch, problems, usable_cores())
            theirs = time.perf_counter() - began
            agree = sum(grade.correct == other for grade, other in zip(grades, correct, strict=True))
            ratios.append(theirs / ours)
            print(
                f"gradebox {ours:.3f} s  baseline {theirs:.3f} s  {ratios[-1]:.1f}x  "
                f"agree on {agree}/{len(batch)}"
            )
    median = statistics.median(ratios)
    print(f"median {median:.1f}x (from {min(ratios):.1f}x to {max(ratios):.1f}x); target {TARGET:.0f}x")


if __name__ == "__main__":
    main()
