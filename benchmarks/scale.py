"""How time grows with a batch's size, and memory over a whole training run, through Redis."""

import statistics
from contextlib import suppress
from itertools import cycle, islice

import psutil

from gradebox import read_items
from harness import STEP, Deployment, Figures, options, seconds_for, unseen

SAMPLED_EVERY = 20


def resident_mb(pid: int) -> float:
    total = 0
    for process in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / (1 << 20)


def main() -> None:
    parser = options(__doc__, repeats=1)
    parser.add_argument("--steps", type=int, default=60, help="a whole run of the study's has 124")
    arguments = parser.parse_args()
    items = read_items(arguments.data / "rollouts.jsonl.gz")
    with Deployment(arguments, queued=True) as deployment:
        grade = deployment.client.grade
        print("Resident MB, with child processes, after each of these steps of 128 recorded rollouts")
        stream = cycle(items)
        for step in range(1, arguments.steps + 1):
            grade(unseen(list(islice(stream, STEP))), run={"name": "scale", "step": step})
            if step in (1, arguments.steps) or step % SAMPLED_EVERY == 0:
                sizes = "  ".join(f"{name} {resident_mb(pid):.1f}" for name, pid in deployment.pids.items())
                print(f"{step:5}  {sizes}", flush=True)

        figures = Figures()
        large = items[: 10 * STEP]
        for _ in range(arguments.repeats):
            # The mean over the large batch's ten parts, so that both sizes hold the same mix of work.
            parts = (unseen(large[at : at + STEP]) for at in range(0, len(large), STEP))
            figures.add("128", "s", small := statistics.mean(seconds_for(grade, part) for part in parts))
            figures.add("1,280", "s", whole := seconds_for(grade, unseen(large)))
            figures.add("1,280 / 128", "x", whole / small)
        figures.show()


if __name__ == "__main__":
    main()
