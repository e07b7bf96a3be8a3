"""Times batches of 128 quick rollouts through HTTP, beside the baseline, on the same cores."""

import statistics
import time

import baseline
from gradebox import read_items, read_problems
from gradebox_worker.cores import usable_cores
from harness import STEP, deployed, options, problem_files


def main() -> None:
    arguments = options(__doc__, default_mode="embedded").parse_args()
    problems, items = (
        read_problems(*problem_files(arguments)),
        read_items(arguments.data / "rollouts.jsonl.gz"),
    )
    ratios = []
    with deployed(arguments) as deployment:
        deployment.client.grade(items[-16:])
        for start in range(0, arguments.repeats * STEP, STEP):
            batch = items[start : start + STEP]  # no response is sent twice
            began = time.perf_counter()
            grades = deployment.client.grade(batch).grades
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
    print(f"median {statistics.median(ratios):.1f}x, from {min(ratios):.1f}x to {max(ratios):.1f}x")


if __name__ == "__main__":
    main()
