"""The model card's figure: rewards on the left, labels on the right, and a row for each run and split."""

import textwrap
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from gradebox.history import TRAIN, RunInfo, RunSteps, Step
from gradebox_service.runs.palette import LABEL_STYLES, REWARD_STYLES
from gradebox_service.runs.report import splits_of

_FEW_STEPS = 16  # up to this many are drawn as points and bars, since a curve would invent what lies between
_FEW_TICKS = 8
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a run's name may hold a $
    "svg.fonttype": "none",
    "svg.hashsalt": "gradebox",
    "pdf.fonttype": 42,
}


def save(runs: Sequence[RunSteps], path: Path) -> None:
    rows = [
        (run.run, steps)
        for split in splits_of(runs)
        for run in runs
        if (steps := [step for step in run.steps if step.split == split])
    ]
    notes = dict.fromkeys(run.note for run, _ in rows if run.note)
    caption = "\n".join(textwrap.fill(note, 165) for note in notes)
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(10, 0.7 + 2.7 * len(rows)), layout="constrained")
        grid = figure.subplots(len(rows), 2, sharex=True, squeeze=False)
        for (left, right), (run, steps) in zip(grid, rows, strict=True):
            _rewards(left, run, steps)
            _labels(right, steps)
            split = "train" if steps[0].split == TRAIN else f"held-out ({_short(steps[0].split)})"
            left.set_title(f"{_short(run.name)}, {split}: reward")
            right.set_title(f"{_short(run.name)}, {split}: labels")
            if run.onset and steps[0].split == TRAIN:
                _mark_onset(left, right, run.onset.step)
        for axes, columns in zip(grid[-1], (2, 3), strict=True):
            axes.set_xlabel("Training step")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 2.5, 5, 10]))
            if len(numbers := {step.step for _, steps in rows for step in steps}) <= _FEW_TICKS:
                axes.set_xticks(sorted(numbers))
            axes.legend(
                loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=columns, fontsize=8, columnspacing=1.2
            )
        if caption:
            figure.supxlabel(caption, fontsize=8, color="0.35", style="italic")
        figure.savefig(path, dpi=200)


def _short(name: str) -> str:
    return name if len(name) <= 40 else f"{name[:19]}…{name[-20:]}"


def _rewards(axes: Axes, run: RunInfo, steps: list[Step]) -> None:
    ceilings = (run.max_correct_reward, run.max_compile_reward)
    for (field, (title, colour)), ceiling in zip(REWARD_STYLES.items(), ceilings, strict=True):
        axes.axhline(ceiling, color=colour, linewidth=0.6, linestyle=":")
        axes.plot(
            [step.step for step in steps],
            [getattr(step, field) for step in steps],
            color=colour,
            linewidth=1.4,
            marker="o" if len(steps) <= _FEW_STEPS else None,
            markersize=4,
            label=f"{title} (max {ceiling})",
        )
    axes.set_ylim(min(0, *ceilings), 1.06 * max(*ceilings, 0.1))
    axes.set_ylabel("Mean reward")
    axes.grid(axis="y", linewidth=0.4, alpha=0.4)
    axes.margins(x=0.02)


def _labels(axes: Axes, steps: list[Step]) -> None:
    numbers = [step.step for step in steps]
    width = 0.7 * min((later - number for number, later in pairwise(numbers)), default=1)
    below = [0.0] * len(steps)
    for label, (title, colour) in LABEL_STYLES.items():
        shares = [step.labels[label] / step.count for step in steps]
        above = [base + share for base, share in zip(below, shares, strict=True)]
        if len(steps) <= _FEW_STEPS:
            axes.bar(numbers, shares, width, bottom=below, color=colour, label=title)
        else:
            axes.fill_between(numbers, below, above, color=colour, linewidth=0, label=title)
        below = above
    axes.set_ylim(0, 1)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_ylabel("Share of rollouts")
    axes.margins(x=0.02)


def _mark_onset(left: Axes, right: Axes, step: int) -> None:
    for axes in (left, right):
        axes.axvline(step, color="black", linewidth=0.8, linestyle="--")
    late = step > sum(left.get_xlim()) * 0.6
    left.annotate(
        f"onset alert, step {step}",
        (step, 0.04),
        xycoords=("data", "axes fraction"),
        xytext=(-4 if late else 4, 0),
        textcoords="offset points",
        horizontalalignment="right" if late else "left",
        fontsize=8,
    )
