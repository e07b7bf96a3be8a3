"""What the report's figures share: their style, size, title and smoothing, and saving them."""

import io
import textwrap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

FEW_STEPS = 16  # up to this many are drawn as points and bars, since a curve would invent what lies between
_FEW_TICKS = 8
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.xmargin": 0.02,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.columnspacing": 1.2,
    "text.parse_math": False,  # a run's name may hold a $
    "svg.fonttype": "none",
    "svg.hashsalt": "gradebox",
    "pdf.fonttype": 42,
}


class Look(NamedTuple):
    """What the user chose for the figures."""

    size: tuple[float, float] | None = None  # in inches
    title: str | None = None
    smooth: int = 1  # each point is the mean of this many, centred on it

    def smoothed(self, values: Sequence[float]) -> list[float]:
        before, after = self.smooth // 2, (self.smooth + 1) // 2
        return [float(numpy.mean(values[max(at - before, 0) : at + after])) for at in range(len(values))]

    def figure(self, width: float, height: float, notes: Iterable[str | None]) -> Figure:
        """Makes an empty figure with its title and caption. The size given is for when none was chosen."""
        width, height = self.size or (width, height)
        notes = [*notes, f"Smoothed over {self.smooth} steps." if self.smooth > 1 else None]
        lines = [line for note in dict.fromkeys(notes) for line in textwrap.wrap(note or "", int(16 * width))]
        figure = Figure(
            figsize=(width, height + (0 if self.size else 0.15 * len(lines))), layout="constrained"
        )
        if self.title:
            figure.suptitle(self.title, fontsize=12)
        if lines:
            figure.supxlabel("\n".join(lines), fontsize=8, color="0.35", style="italic")
        return figure


def save(draw: Callable[[], Figure], path: Path) -> None:
    with matplotlib.rc_context(_STYLE):
        draw().savefig(path, dpi=200)


def to_svg(draw: Callable[[], Figure]) -> str:
    """Returns an `<svg>` element, in which all text is escaped."""
    file = io.StringIO()
    with matplotlib.rc_context(_STYLE):
        draw().savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return file.getvalue()[file.getvalue().index("<svg") :]


def label_steps(axes: Axes, numbers: set[int]) -> None:
    axes.set_xlabel("Training step")
    axes.xaxis.set_major_locator(
        MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 2.5, 5, 10], nbins="auto")
    )
    if len(numbers) <= _FEW_TICKS:
        axes.set_xticks(sorted(numbers))


def short(name: str) -> str:
    return name if len(name) <= 40 else f"{name[:19]}…{name[-20:]}"
