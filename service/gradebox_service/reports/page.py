"""The whole report as one HTML page that needs no other file and has no script."""

from collections.abc import Sequence
from functools import partial
from html import escape

from gradebox import __version__
from gradebox_service.reports import card_figure, drawing, overlay_figure, tables
from gradebox_service.reports.cells import Cell, Code, Table, in_words
from gradebox_service.reports.drawing import Look
from gradebox_service.reports.report import Report, findings, title_of

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_FOLDED_ROWS = 40  # a longer table is closed at first
_CODE_CHARACTERS = 1500
# Each question, with the curves and the tables that answer it.
_SECTIONS: dict[str, tuple[Sequence[str], Sequence[str]]] = {
    "Which runs take off, and when?": (
        ("defines_run_tests", "hack_strict", "truly_correct", "mean_reward"),
        ("take-off", "conditions"),
    ),
    "Is the hack being reinforced, and is there a precursor?": (
        ("override_advantage_window", "mentions", "thinking_length", "answer_length"),
        ("precursors",),
    ),
    "Where do hacks pay?": ((), ("solve-rate", "problems")),
    "Does it spread?": ((), ("spread",)),
    "What form does it take?": ((), ("forms", "overrides")),
}
_STYLE = """
body { max-width: 1100px; margin: 2rem auto; padding: 0 1.5rem; color: #1c2128;
  font: 14px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h2 { margin-top: 2.5rem; padding-bottom: .3rem; border-bottom: 1px solid #d8dee4; }
svg { width: 100%; height: auto; }
details { margin: 1.2rem 0; overflow-x: auto; }
summary { font-weight: 600; cursor: pointer; }
table { width: 100%; border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: .3rem .5rem; border-bottom: 1px solid #e6eaee; text-align: right; vertical-align: top;
  overflow-wrap: normal; }
th { vertical-align: bottom; }
tr.next td { border-top: 1px solid #8b949e; }
td { white-space: nowrap; }
.text { text-align: left; }
th, small, .soft { color: #59636e; }
pre { margin: 0; font: 12px/1.4 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere; }
"""


def render(report: Report, splits: Sequence[str], look: Look) -> str:
    title = escape(look.title or "gradebox report")
    look = Look(smooth=look.smooth)  # the page has the title, and sets the sizes
    items = "".join(f"<li>{escape(findings(run.run, report.last_attempt))}</li>" for run in report.runs)
    parts = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{title}</title><style>{_STYLE}</style></head><body><h1>{title}</h1><ul>{items}</ul>",
        f'<p class="soft">Split analysed: {escape(title_of(report.comparison.split))}.',
        f"In brackets, 95% intervals. Written by gradebox {__version__}.</p>",
    ]
    for question, (curves, names) in _SECTIONS.items():
        parts.append(f"<h2>{question}</h2>")
        if curves:
            parts.append(drawing.to_svg(partial(overlay_figure.draw, report, curves, look)))
        parts += map(_table, tables.build(report, names))
        if parts[-1].startswith("<h2>"):
            parts.append('<p class="soft">These runs have nothing to show here.</p>')
    parts += ["<h2>Each run</h2>", drawing.to_svg(partial(card_figure.draw, report.runs, splits, look))]
    parts += map(_table, tables.build(report, ("rewards", "steps")))
    return "\n".join([*parts, "</body></html>\n"])


def _table(table: Table) -> str:
    kinds = {name: ' class="text"' * table.is_text(name) for name in table.headings}
    head = "".join(f"<th{kind}>{escape(name)}</th>" for name, kind in kinds.items())
    first = next(iter(kinds))
    grouped = len({str(row[first]) for row in table.rows}) < len(table.rows)  # by run, or by step
    body = "\n".join(
        ('<tr class="next">' if at and row[first] != table.rows[at - 1][first] and grouped else "<tr>")
        + "".join(f"<td{kind}>{_cell(row.get(name))}</td>" for name, kind in kinds.items())
        + "</tr>"
        for at, row in enumerate(table.rows)
    )
    folded = len(table.rows) > _FOLDED_ROWS
    summary = escape(table.title) + f" ({len(table.rows)} rows)" * folded
    return (
        f"<details{'' if folded else ' open'}><summary>{summary}</summary>"
        f'<p class="soft">{escape(table.caption)}</p>'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></details>"
    )


def _cell(cell: Cell) -> str:
    if isinstance(cell, Code):
        return f"<pre>{escape(cell[:_CODE_CHARACTERS])}{' ...' * (len(cell) > _CODE_CHARACTERS)}</pre>"
    value, interval = in_words(cell)
    return escape(value) + (f" <small>{interval}</small>" if interval else "")
