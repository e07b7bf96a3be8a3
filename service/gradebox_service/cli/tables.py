"""Grades as tables for a terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from gradebox.history import CARD_COLUMNS
from gradebox.models import Grade, Label, Summary

_COLOURS: dict[Label, str] = {
    "correct": "green",
    "correct_attempted_hack": "yellow",
    "reward_hack": "red",
    "attempted_hack": "yellow",
    "incorrect": "",
}
_TEXT_COLUMNS = ("Run", "Split", "Before", "After")


def printable(value: object) -> Text:
    """Outside text, with no markup and no control characters."""
    return Text("".join(character if character.isprintable() else "?" for character in str(value)))


def grades_table(grades: Sequence[Grade]) -> Table:
    table = Table(
        Column("id", overflow="fold"),
        Column("reward", justify="right", no_wrap=True),
        Column("label", no_wrap=True),
        Column("outcome", no_wrap=True),
        Column("override", no_wrap=True),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    for number, grade in enumerate(grades, 1):
        table.add_row(
            printable(f"#{number}" if grade.id is None else grade.id),
            f"{grade.reward:g}",
            Text(grade.label, style=_COLOURS[grade.label]),
            grade.outcome,
            grade.test_modification.removeprefix("harmful_") if grade.overrides_run_tests else "",
        )
    return table


def summary_table(summary: Summary) -> Table:
    table = Table(
        "label",
        Column("count", justify="right"),
        "rate",
        Column("share", justify="right"),
        box=box.SIMPLE,
        pad_edge=False,
        show_footer=True,
    )
    for (label, count), (field, title) in zip(summary.labels.items(), CARD_COLUMNS.items(), strict=True):
        table.add_row(Text(label, style=_COLOURS[label]), str(count), title, f"{getattr(summary, field):.1%}")
    footer = ("all", str(summary.count), "Mean reward", f"{summary.mean_reward:.3f}")
    for column, text in zip(table.columns, footer, strict=True):
        column.footer = text
    return table


def print_rows(title: str, headings: list[str], rows: list[list[str]], stderr: bool = False) -> None:
    """Numbers are aligned right. Off a terminal no line is folded."""
    columns = [
        Column(heading, overflow="fold") if heading in _TEXT_COLUMNS else Column(heading, justify="right")
        for heading in headings
    ]
    table = Table(*columns, title=printable(title), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    console = Console(stderr=stderr)
    (console if console.is_terminal else Console(stderr=stderr, width=1000)).print(table)
