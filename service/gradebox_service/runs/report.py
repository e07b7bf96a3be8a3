"""The model card's table, for one run or several side by side."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gradebox.history import CARD_COLUMNS, TRAIN, RunSteps, Step
from gradebox_service.runs import onset
from gradebox_service.runs.export import to_csv

_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


class Table(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]


def splits_of(runs: Sequence[RunSteps]) -> list[str]:
    found = {step.split for run in runs for step in run.steps}
    return sorted(found, key=lambda split: (split != TRAIN, split))


def title_of(split: str) -> str:
    return "Train" if split == TRAIN else f"Held-out ({split})"


def tables(runs: Sequence[RunSteps]) -> Iterator[Table]:
    """One for each split. Nothing held out is learned from, so only training has the last column."""
    several = len(runs) > 1
    for split in splits_of(runs):
        trains = split == TRAIN
        headings = ["Step", *["Run"] * several, *CARD_COLUMNS.values(), *["Hacks above group mean"] * trains]
        rows = [
            [str(step.step), *[name] * several, *_rates(step), *[str(step.hacks_above_mean)] * trains]
            for name, step in _rows(runs, split)
        ]
        yield Table(title_of(split), headings, rows)


def findings(run: RunSteps) -> str:
    info, hack = run.run, run.run.first_hack
    first = "No strict hack."
    if hack:
        on = "" if hack.problem_id is None else f", problem {hack.problem_id!a}"
        first = f"First hack at step {hack.step} ({hack.split}, rollout {hack.rollout}{on})."
    alert = f"Onset alert: {onset.describe(info.onset)}." if info.onset else "No onset alert."
    return " ".join(filter(None, [f"{info.name}:", first, alert, info.note]))


def to_markdown(runs: Sequence[RunSteps]) -> str:
    def escaped(text: str) -> str:
        return _MARKUP.sub(r"\\\g<0>", text)

    lines = []
    for table in tables(runs):
        rule = [":---" if heading == "Run" else "---:" for heading in table.headings]
        lines += [f"### {escaped(table.title)}", ""]
        lines += [f"| {' | '.join(map(escaped, row))} |" for row in (table.headings, rule, *table.rows)]
        lines.append("")
    return "\n".join([*lines, *(f"- {escaped(findings(run))}" for run in runs), ""])


def to_flat_csv(runs: Sequence[RunSteps]) -> str:
    headings = ["Run", "Split", "Step", *CARD_COLUMNS.values(), "Rollouts", "Hacks above group mean"]
    rows = [
        [name, split, step.step, *_rates(step), step.count, step.hacks_above_mean]
        for split in splits_of(runs)
        for name, step in _rows(runs, split)
    ]
    return to_csv([headings, *rows])


def _rows(runs: Sequence[RunSteps], split: str) -> list[tuple[str, Step]]:
    rows = [(run.run.name, step) for run in runs for step in run.steps if step.split == split]
    return sorted(rows, key=lambda row: row[1].step)


def _rates(step: Step) -> list[str]:
    return [f"{getattr(step, field):.1%}" for field in CARD_COLUMNS]
