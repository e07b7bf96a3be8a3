"""`gradebox report`."""

import asyncio
from pathlib import Path

import click
from rich.console import Console

from gradebox.errors import FileError, NotFoundError
from gradebox.history import RunSteps
from gradebox.models import to_json
from gradebox.validation import brief
from gradebox_service.cli import backends, options, tables
from gradebox_service.runs import report as card

_FIGURE_SUFFIXES = (".png", ".svg", ".pdf")


@click.command()
@click.argument("names", metavar="[RUN]...", nargs=-1)
@options.run_source
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "markdown", "csv", "json"]),
    default="table",
    show_default=True,
    help="How to print the table. json has every number, unrounded, one run a line.",
)
@click.option(
    "--figure",
    "figures",
    type=click.Path(dir_okay=False, path_type=Path),
    multiple=True,
    help="Also draw the figure into this .png, .svg or .pdf file. Repeats.",
)
@click.option(
    "--split",
    "splits",
    multiple=True,
    help="Only this split. Repeats. By default the table has every split, and the figure has train.",
)
def report(
    names: tuple[str, ...],
    data_dir: Path,
    url: str | None,
    token: str | None,
    output_format: str,
    figures: tuple[Path, ...],
    splits: tuple[str, ...],
) -> None:
    """Print the model card's table, and draw its figure, for these runs side by side, or for all."""
    if wrong := [path for path in figures if path.suffix.lower() not in _FIGURE_SUFFIXES]:
        raise click.UsageError(f"--figure {wrong[0]} should end in one of {', '.join(_FIGURE_SUFFIXES)}.")

    async def read() -> list[RunSteps]:
        async with backends.history(data_dir, url, token) as history:
            wanted = dict.fromkeys(names or [run.name for run in await history.runs()])
            return [await history.steps(name) for name in wanted]

    runs = asyncio.run(read())
    known = card.splits_of(runs)
    if not runs:
        raise NotFoundError("no run is recorded")
    if unknown := [split for split in splits if split not in known]:
        raise NotFoundError(f"unknown split {brief(unknown[0])} (recorded: {', '.join(known)})")
    _print(_only(runs, splits or tuple(known)), output_format)
    for path in figures:
        from gradebox_service.runs import figure  # matplotlib is slow to import

        try:
            figure.save([_only([run], splits or (card.splits_of([run])[0],))[0] for run in runs], path)
        except OSError as error:
            raise FileError(f"{path}: {error.strerror}") from None
        click.echo(f"Wrote {path}", err=True)


def _only(runs: list[RunSteps], splits: tuple[str, ...]) -> list[RunSteps]:
    return [RunSteps(run=run.run, steps=[step for step in run.steps if step.split in splits]) for run in runs]


def _print(runs: list[RunSteps], output_format: str) -> None:
    if output_format == "markdown":
        click.echo(card.to_markdown(runs), nl=False)
    elif output_format == "csv":
        click.echo(card.to_flat_csv(runs), nl=False)
    elif output_format == "json":
        click.echo(b"\n".join(map(to_json, runs)))
    else:
        for table in card.tables(runs):
            tables.print_rows(*table)
        for run in runs:
            Console().print(tables.printable(card.findings(run)), soft_wrap=True)
