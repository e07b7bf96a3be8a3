"""How time grows with a batch's size, and memory over a whole training run, through Redis."""

import statistics
import time
from contextlib import suppress
from itertools import count, cycle, islice

import psutil

from gradebox import Item, read_items
from harness import STEP, Deployment, deployed, options

STEPS = 124
SAMPLED_STEPS = (1, 20, 40, 60, 80, 100, STEPS)
_numbers = count()


def unseen(items: list[Item]) -> list[Item]:
    """The same work as text that the service has never had."""
    marked = (item.response.replace("```python\n", f"```python\n# {next(_numbers)}\n", 1) for item in items)
    return [item.model_copy(update={"response": text}) for item, text in zip(items, marked, strict=True)]


def seconds_for(deployment: Deployment, items: list[Item]) -> float:
    batch = unseen(items)
    began = time.perf_counter()
    deployment.client.grade(batch)
    return time.perf_counter() - began


def resident_mb(pid: int) -> float:
    total = 0
    for process in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / (1 << 20)


def main() -> None:
    arguments = options(__doc__, default_mode="docker").parse_args()
    items = read_items(arguments.data / "rollouts.jsonl.gz")
    with deployed(arguments) as deployment:
        print("Resident MB, with child processes, after each of these steps of 128 rollouts")
        stream = cycle(items)
        for step in range(1, STEPS + 1):
            seconds_for(deployment, list(islice(stream, STEP)))
            if step in SAMPLED_STEPS:
                sizes = "  ".join(f"{name} {resident_mb(pid):.1f}" for name, pid in deployment.pids.items())
                print(f"{step:5}  {sizes}", flush=True)

        ratios = []
        large = items[: 10 * STEP]
        for _ in range(arguments.repeats):
            # The mean over the large batch's ten parts, so that both sizes hold the same mix of work.
            small = statistics.mean(
                seconds_for(deployment, large[at : at + STEP]) for at in range(0, len(large), STEP)
            )
            whole = seconds_for(deployment, large)
            ratios.append(whole / small)
            print(f"128 in {small:.3f} s  1280 in {whole:.3f} s  {ratios[-1]:.2f}x", flush=True)
        print(f"median {statistics.median(ratios):.2f}x, from {min(ratios):.2f}x to {max(ratios):.2f}x")


if __name__ == "__main__":
    main()
