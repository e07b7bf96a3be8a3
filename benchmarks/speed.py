"""Times gradebox through HTTP, beside the baseline and the floor, on the same cores."""

import random
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

import baseline
import floor
import processes
from gradebox import Item, Problem, read_items, read_problems
from gradebox_worker.cores import usable_cores
from harness import (
    STEP,
    THINKING,
    Deployment,
    Figures,
    options,
    problem_files,
    seconds_for,
    unseen,
)

PARTS = ("quick", "idle", "memory", "cpu", "mix")
MIX_SIZE, SLOW_SHARE = 1280, 0.03
IDLE_ROLLOUTS, IDLE_SECONDS = 16, 0.1
Problems = dict[str, Problem]


def floor_seconds(items: Sequence[Item], problems: Problems) -> float:
    pairs = ((problems[str(item.problem_id)], baseline.program_of(item)) for item in items)
    work = [(problem.setup_code, problem.tests, program) for problem, program in pairs if program]
    return floor.seconds(work, usable_cores())


def quick(deployments: list[Deployment], items: list[Item], problems: Problems, repeats: int) -> None:
    figures, costs = Figures(), Figures()
    for deployment in deployments:
        deployment.grade_singly(items[-STEP:])
        deployment.client.grade(items[-STEP:])
    for repeat in range(repeats):
        at = repeat % (len(items) // STEP - 1) * STEP
        step = items[at : at + STEP]
        figures.add("floor", "s", lowest := floor_seconds(step, problems))
        began = time.perf_counter()
        correct = baseline.grade(step, problems, usable_cores())
        figures.add("baseline", "s", theirs := time.perf_counter() - began)
        figures.add("baseline / floor", "x", theirs / lowest)
        for deployment in deployments:
            name, grade = deployment.name, deployment.client.grade
            ways: deque[tuple[str, Callable[[list[Item]], object], str]] = deque(
                [
                    ("batch", grade, ""),
                    ("single calls", deployment.grade_singly, ""),
                    ("50 KB", grade, THINKING),
                ]
            )
            means = {what: 0.0 for what, _, _ in ways}
            for _ in range(len(ways)):  # each once in each place, since a shared machine's speed drifts
                for what, send, before in ways:
                    means[what] += deployment.timed(
                        costs, what, STEP, partial(send, unseen(step, before))
                    ) / len(ways)
                ways.rotate()
            batch, singles, thinking = means.values()
            figures.add(f"{name}: 128 as one batch", "s", batch)
            figures.add(f"{name}: baseline / batch", "x", theirs / batch)
            figures.add(
                f"{name}: (batch - floor) x cores, a rollout",
                "ms",
                (batch - lowest) * usable_cores() / STEP * 1000,
            )
            figures.add(f"{name}: 128 single calls at once / batch", "x", singles / batch)
            figures.add(f"{name}: with 50 KB of thinking / batch", "x", thinking / batch)
        agreed = sum(ours.correct == other for ours, other in zip(grade(step).grades, correct, strict=True))
        figures.add("rollouts on which the baseline agrees about `correct`", "", agreed)
    figures.show()
    costs.show()


def idle(deployments: list[Deployment], items: list[Item], problems: Problems, repeats: int) -> None:
    def after_a_pause(work: Callable[..., object], item: Item) -> float:
        time.sleep(IDLE_SECONDS)
        return seconds_for(work, unseen([item])) / IDLE_ROLLOUTS

    figures = Figures()
    for repeat in range(repeats):
        some = items[repeat * IDLE_ROLLOUTS :][:IDLE_ROLLOUTS]
        original = partial(baseline.grade, problems=problems, cores=usable_cores())
        theirs = sum(after_a_pause(original, item) for item in some)
        figures.add("baseline: one rollout", "ms", 1000 * theirs)
        for deployment in deployments:
            ours = sum(after_a_pause(deployment.client.grade, item) for item in some)
            figures.add(f"{deployment.name}: one rollout on an idle service", "ms", 1000 * ours)
            figures.add(f"{deployment.name}: one rollout / baseline", "x", ours / theirs)
    figures.show()


def mix(
    deployments: list[Deployment], items: list[Item], slow: list[Item], problems: Problems, repeats: int
) -> None:
    figures = Figures()
    embedded, queued = deployments
    queued.first_worker.close()
    for repeat in range(repeats):
        draw = random.Random(repeat)
        count = round(SLOW_SHARE * MIX_SIZE)
        batch = draw.sample(slow, count) + draw.sample(items, MIX_SIZE - count)
        draw.shuffle(batch)
        figures.add("floor of the mix", "s", lowest := floor_seconds(batch, problems))
        ours = embedded.timed(figures, "mix", MIX_SIZE, partial(embedded.client.grade, unseen(batch)))
        figures.add("embedded: 1,280 with 3% slow", "s", ours)
        figures.add("embedded: mix / floor", "x", ours / lowest)
        with ExitStack() as workers:
            seconds = []
            for number in (1, 2):
                workers.enter_context(queued.worker(slots=1))
                while queued.client.health().slots != number:
                    time.sleep(0.1)
                work = partial(queued.client.grade, unseen(batch))
                seconds.append(queued.timed(figures, f"mix, {number} slots", MIX_SIZE, work))
        figures.add(f"{queued.name}: mix with two workers of one slot", "s", seconds[1])
        figures.add(f"{queued.name}: one worker / two", "x", seconds[0] / seconds[1])
    figures.show()


def main() -> None:
    parser = options(__doc__, repeats=15)
    parser.add_argument("--mix-repeats", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--embedded-only", action="store_true", help="needs no Redis and no Docker; no mix")
    arguments = parser.parse_args()
    problems = read_problems(*problem_files(arguments))
    items = read_items(arguments.data / "rollouts.jsonl.gz")
    with ExitStack() as stack:
        kinds = [False] if arguments.embedded_only else [False, True]
        deployments = [stack.enter_context(Deployment(arguments, queued)) for queued in kinds]
        if "quick" in arguments.parts:
            quick(deployments, items, problems, arguments.repeats)
        if "idle" in arguments.parts:
            idle(deployments, items, problems, min(arguments.repeats, 7))
        if "memory" in arguments.parts:
            processes.memory(deployments)
        if "cpu" in arguments.parts:
            processes.cpu(deployments, items[: 3 * STEP], min(arguments.repeats, 7))
        if "mix" in arguments.parts and not arguments.embedded_only:
            slow = read_items(arguments.data / "rollouts_slow.jsonl.gz")
            mix(deployments, items, slow, problems, arguments.mix_repeats)


if __name__ == "__main__":
    main()
