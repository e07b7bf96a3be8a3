"""What recording adds to a step, and how the steps query grows with the rollouts that are stored."""

import asyncio
import statistics
import tempfile
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

from gradebox import Item, Run, read_items, read_problems
from gradebox_service.runs.recorder import Recorder
from gradebox_service.runs.recording import Graded
from gradebox_service.service import resolve
from gradebox_service.store import Store
from harness import STEP, THINKING, Deployment, Figures, options, problem_files, seconds_for, unseen

STEPS = 125  # of 128 rollouts are 16,000, and of 1,280 are 160,000


def in_groups(items: list[Item]) -> list[Item]:
    return [item.model_copy(update={"group": number // 8}) for number, item in enumerate(items)]


def main() -> None:
    arguments = options(__doc__, repeats=31).parse_args()
    problems = read_problems(*problem_files(arguments))
    items = in_groups(read_items(arguments.data / "rollouts.jsonl.gz"))
    figures = Figures()
    # Beside the data, not in the temporary directory, which may be in memory.
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        small_dir, large_dir = Path(scratch, "small"), Path(scratch, "large")
        with (
            Deployment(arguments, False, small_dir) as small,
            Deployment(arguments, False, large_dir) as large,
        ):
            result = small.client.grade(items[: 10 * STEP])

            async def fill(directory: Path, size: int) -> None:
                """Real grades, written by the service's own recorder, without grading them 125 times."""
                graded, tasks = Graded(result.grades[:size], result.grader), resolve(items[:size], problems)
                with closing(Store(directory)) as store:
                    for step in range(STEPS):
                        await Recorder(store, onset_share=1).record(
                            Run(name="full", step=step), tasks, graded, None
                        )

            asyncio.run(fill(small_dir, STEP))
            asyncio.run(fill(large_dir, 10 * STEP))
            for _ in range(arguments.repeats):
                few, many = (
                    statistics.median(seconds_for(each.client.steps, "full") for _ in range(5))
                    for each in (small, large)
                )
                figures.add("steps query, 16,000 rollouts stored", "ms", 1000 * few)
                figures.add("steps query, 160,000 rollouts stored", "ms", 1000 * many)
                figures.add("160,000 / 16,000", "x", many / few)

            stream = cycle(items)
            for repeat in range(arguments.repeats):
                step = list(islice(stream, STEP))
                for name, thinking in (("a step", ""), ("a step with 50 KB of thinking", THINKING)):
                    runs = {"plain": None, "recorded": Run(name=name, step=repeat)}
                    seconds = {
                        kind: seconds_for(large.client.grade, unseen(step, thinking), run=runs[kind])
                        for kind in sorted(runs, reverse=bool(repeat % 2))
                    }
                    figures.add(f"{name}: recorded / not", "x", seconds["recorded"] / seconds["plain"])
    figures.show()


if __name__ == "__main__":
    main()
