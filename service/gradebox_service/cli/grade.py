"""`gradebox grade`."""

import asyncio
import hashlib
import re
import sys
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from gradebox.client import AsyncClient
from gradebox.errors import ConflictError, GradeboxError, ProblemError
from gradebox.files import read_placed_items, read_problems
from gradebox.history import TRAIN
from gradebox.models import Grade, GradeRequest, Item, Problem, Rules, Run, Summary, to_json
from gradebox.validation import parse_body
from gradebox_service import dumps
from gradebox_service.cli import backends, options, tables
from gradebox_service.dispatch.embedded import EmbeddedPool
from gradebox_service.dumps import Dumped
from gradebox_service.runs.recording import Receipt
from gradebox_service.service import cause, resolve
from gradebox_service.store import Store
from gradebox_worker.cores import usable_cores

BATCH_ITEMS = 32
BATCHES_IN_FLIGHT = 16  # so that a slow response at the end of one batch idles no core
_ITEM_NAME = re.compile(r"^items\[\d+\](?: \(id .*?\))?: ")


class _Part(NamedTuple):
    start: int  # among all the items
    items: list[Item]
    run: Run | None
    key: str | None  # the same whenever these items are graded into this run, so that they count once


GradePart = Callable[[_Part], Awaitable[list[Grade]]]


@click.command()
@click.argument("items_file", metavar="ITEMS", type=click.Path(allow_dash=True))
@options.problems
@options.run_source
@click.option(
    "--run", "run_name", help="Record the grades in this run. Default for dumps: the folder's name."
)
@click.option("--step", type=click.IntRange(min=0), help="For --run with a file. Default: 0.")
@click.option("--split", help="For --run. Default: train.")
@options.line_format
@options.slots
@options.allow_package
@options.fields(Rules)
def grade(
    items_file: str,
    problem_files: tuple[str, ...],
    data_dir: Path,
    url: str | None,
    token: str | None,
    run_name: str | None,
    step: int | None,
    split: str | None,
    output_format: str | None,
    slots: int | None,
    allowed_packages: tuple[str, ...],
    **rule_values: Any,
) -> None:
    """Grade a JSONL or JSON file of items, gzipped or not, or a folder of verl's dumps. `-` is stdin."""
    rules = options.build(Rules, rule_values)
    problems = read_problems(*problem_files)
    from_dumps = items_file != "-" and Path(items_file).is_dir()
    run = _run(items_file, from_dumps, run_name, step, split)
    if from_dumps:
        placed = _read_dumps(Path(items_file), problems)
    else:
        placed = [Dumped(place, item, step or 0) for place, item in read_placed_items(items_file)]
    if not placed:
        raise click.ClickException(f"{items_file}: the {'folder' if from_dumps else 'file'} holds no items")
    as_table = output_format == "table" if output_format else sys.stdout.isatty()
    if url:
        grading = _remotely(AsyncClient(url, token=token), problems, rules)
    else:
        files = (items_file, str(data_dir), *problem_files)
        pool = EmbeddedPool(options.confinement_hiding(files, allowed_packages), slots or usable_cores())
        grading = _locally(pool, data_dir, [row.item for row in placed], problems, rules)
    try:
        grades = asyncio.run(_grade_all(grading, _parts(placed, run), print_lines=not as_table))
    except ConflictError:
        raise click.ClickException(
            "The run has these items already, graded with other options. "
            "Choose another --run, or see `gradebox runs regrade`."
        ) from None
    except GradeboxError as error:
        if error.item is None:
            raise
        place, item, _ = placed[error.item]
        # A service names the item by its index in one batch, which means nothing to the user.
        message, named = _ITEM_NAME.subn("", error.message)
        raise click.ClickException(f"{place}: {message if named else cause(error, item)}") from error
    console = Console(stderr=not as_table)
    if as_table and not from_dumps:
        console.print(tables.grades_table(grades))
    console.print(tables.summary_table(Summary.of(grades)))
    if run:
        click.echo(f"Recorded in run {run.name!r}: see `gradebox report`. {run.note or ''}".strip(), err=True)


def _run(source: str, from_dumps: bool, name: str | None, step: int | None, split: str | None) -> Run | None:
    if from_dumps and step is not None:
        raise click.UsageError("A dump's step is its file's name, so --step does not apply.")
    if name is None and not from_dumps:
        if step is not None or split is not None:
            raise click.UsageError("--step and --split need --run.")
        return None
    fields = {
        "name": Path(source).resolve().name if name is None else name,
        "step": step or 0,
        "split": TRAIN if split is None else split,
        "note": dumps.INFERRED_TRUNCATION if from_dumps else None,
    }
    return parse_body(GradeRequest, {"items": [], "run": fields}).run


def _read_dumps(folder: Path, problems: dict[str, Problem]) -> list[Dumped]:
    files, others = dumps.dump_files(folder)
    if others:
        names = tables.printable(", ".join(path.name for path in others[:5]))
        click.echo(f"Passing over {len(others)} entries that are no <step>.jsonl: {names}", err=True)
    return list(dumps.read_dumps(files, problems))


def _parts(placed: list[Dumped], run: Run | None) -> list[_Part]:
    parts = []
    start = 0
    for step, rows in groupby(placed, key=lambda row: row.step):
        items = [row.item for row in rows]
        step_run = run and run.model_copy(update={"step": step})
        for at in range(0, len(items), BATCH_ITEMS):
            some = items[at : at + BATCH_ITEMS]
            key = _digest(GradeRequest(items=some, run=step_run), at) if run else None
            parts.append(_Part(start + at, some, step_run, key))
        start += len(items)
    return parts


def _digest(request: GradeRequest, offset: int = 0) -> str:
    return hashlib.sha256(b"%d %s" % (offset, to_json(request, exclude_defaults=True))).hexdigest()


@asynccontextmanager
async def _locally(
    pool: EmbeddedPool, data_dir: Path, items: list[Item], problems: dict[str, Problem], rules: Rules
) -> AsyncIterator[GradePart]:
    async def grade_part(part: _Part) -> list[Grade]:
        request = GradeRequest(items=part.items, rules=rules, run=part.run)
        return (
            await service.grade(request, Receipt(part.key, _digest(request)) if part.key else None)
        ).grades

    tasks = resolve(items, problems)
    with closing(Store(data_dir)) as store:
        async with pool:
            refused = await pool.load(task.problem for task in tasks)
            for index, task in enumerate(tasks):
                if task.problem.digest in refused:
                    raise ProblemError(refused[task.problem.digest].message, item=index)
            service = backends.local_service(pool, problems, store)
            yield grade_part


@asynccontextmanager
async def _remotely(
    client: AsyncClient, problems: dict[str, Problem], rules: Rules
) -> AsyncIterator[GradePart]:
    def with_own_problem(item: Item) -> Item:
        problem = None if item.problem else problems.get(str(item.problem_id))
        return item.model_copy(update={"problem": problem, "problem_id": None}) if problem else item

    async def grade_part(part: _Part) -> list[Grade]:
        items = map(with_own_problem, part.items)
        return (await client.grade(items, rules=rules, run=part.run, idempotency_key=part.key)).grades

    async with client:
        await client.health()  # a wrong URL should fail now, not after all the retries
        yield grade_part


async def _grade_all(
    grading: AbstractAsyncContextManager[GradePart], parts: list[_Part], print_lines: bool
) -> list[Grade]:
    """Prints each line as soon as those before it are out, so an interruption keeps what was graded."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = not console.is_terminal or (print_lines and sys.stdout.isatty())
    grades: list[Grade] = []
    with Progress(
        *columns, console=console, transient=True, disable=hidden, redirect_stdout=False
    ) as progress:
        bar = progress.add_task("Preparing", total=sum(len(part.items) for part in parts))
        async with grading as grade_part:
            progress.update(bar, description="Grading")
            async for batch in _in_turn(grade_part, parts):
                grades += batch
                progress.advance(bar, len(batch))
                if print_lines:
                    _print_lines(batch)
    return grades


async def _in_turn(grade_part: GradePart, parts: list[_Part]) -> AsyncIterator[list[Grade]]:
    unsent = deque(parts)
    running: deque[asyncio.Future[list[Grade]]] = deque()
    try:
        for done, part in enumerate(parts):
            # Widening one at a time staggers the batches, so that they finish in turn and not all at once.
            while unsent and len(running) < min(2 + done, BATCHES_IN_FLIGHT):
                running.append(asyncio.ensure_future(grade_part(unsent.popleft())))
            try:
                yield await running.popleft()
            except GradeboxError as error:
                raise error.renumbered(range(part.start, part.start + len(part.items))) from None
    finally:
        for future in running:
            future.cancel()
        await asyncio.gather(*running, return_exceptions=True)


def _print_lines(grades: Iterable[Grade]) -> None:
    sys.stdout.write("".join(to_json(grade).decode() + "\n" for grade in grades))
    sys.stdout.flush()
