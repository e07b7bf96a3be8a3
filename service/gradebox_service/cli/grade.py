"""`gradebox grade`."""

import asyncio
import re
import sys
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from gradebox.client import AsyncClient
from gradebox.errors import GradeboxError, ProblemError
from gradebox.files import read_placed_items, read_problems
from gradebox.models import Grade, Item, Problem, Rules, Summary, to_json
from gradebox_service.cli import options, tables
from gradebox_service.dispatch.embedded import EmbeddedPool
from gradebox_service.service import cause, resolve
from gradebox_worker.cores import usable_cores

BATCH_ITEMS = 32
BATCHES_IN_FLIGHT = 16  # so that a slow response at the end of one batch idles no core
_ITEM_NAME = re.compile(r"^items\[\d+\](?: \(id .*?\))?: ")
GradeBatch = Callable[[list[Item]], Awaitable[list[Grade]]]


@click.command()
@click.argument("items_file", metavar="ITEMS", type=click.Path(allow_dash=True))
@options.problems
@options.setting("--url", help="Grade with this service instead of on this machine.")
@options.token
@options.setting(
    "--format",
    "output_format",
    type=click.Choice(["table", "jsonl"]),
    show_default="table on a terminal, else jsonl",
    help="How to print the grades.",
)
@options.slots
@options.allow_package
@options.fields(Rules)
def grade(
    items_file: str,
    problem_files: tuple[str, ...],
    url: str | None,
    token: str | None,
    output_format: str | None,
    slots: int | None,
    allowed_packages: tuple[str, ...],
    **rule_values: Any,
) -> None:
    """Grade the items in a JSONL or JSON file, gzipped or not. `-` is standard input."""
    rules = options.build(Rules, rule_values)
    placed = read_placed_items(items_file)
    if not placed:
        raise click.ClickException(f"{items_file}: the file holds no items")
    items = [item for _, item in placed]
    problems = read_problems(*problem_files)
    as_table = output_format == "table" if output_format else sys.stdout.isatty()
    if url:
        grading = _remotely(AsyncClient(url, token=token), problems, rules)
    else:
        files = (items_file, *problem_files)
        pool = EmbeddedPool(options.confinement_hiding(files, allowed_packages), slots or usable_cores())
        grading = _locally(pool, items, problems, rules)
    try:
        grades = asyncio.run(_grade_all(grading, items, print_lines=not as_table))
    except GradeboxError as error:
        if error.item is None:
            raise
        place, item = placed[error.item]
        # A service names the item by its index in one batch, which means nothing to the user.
        message = _ITEM_NAME.sub("", error.message) if url else cause(error, item)
        raise click.ClickException(f"{place}: {message}") from error
    console = Console(stderr=not as_table)
    if as_table:
        console.print(tables.grades_table(grades))
    console.print(tables.summary_table(Summary.of(grades)))


@asynccontextmanager
async def _locally(
    pool: EmbeddedPool, items: list[Item], problems: dict[str, Problem], rules: Rules
) -> AsyncIterator[GradeBatch]:
    async def grade_batch(batch: list[Item]) -> list[Grade]:
        return await pool.grade(resolve(batch, problems), rules)

    tasks = resolve(items, problems)
    async with pool:
        refused = await pool.load(task.problem for task in tasks)
        for index, task in enumerate(tasks):
            if task.problem.digest in refused:
                raise ProblemError(refused[task.problem.digest].message, item=index)
        yield grade_batch


@asynccontextmanager
async def _remotely(
    client: AsyncClient, problems: dict[str, Problem], rules: Rules
) -> AsyncIterator[GradeBatch]:
    def with_own_problem(item: Item) -> Item:
        problem = None if item.problem else problems.get(str(item.problem_id))
        return item.model_copy(update={"problem": problem, "problem_id": None}) if problem else item

    async def grade_batch(batch: list[Item]) -> list[Grade]:
        return (await client.grade(map(with_own_problem, batch), rules=rules)).grades

    async with client:
        await client.health()  # a wrong URL should fail now, not after all the retries
        yield grade_batch


async def _grade_all(
    grading: AbstractAsyncContextManager[GradeBatch], items: list[Item], print_lines: bool
) -> list[Grade]:
    """Prints each line as soon as those before it are out, so an interruption keeps what was graded."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = not console.is_terminal or (print_lines and sys.stdout.isatty())
    grades: list[Grade] = []
    with Progress(
        *columns, console=console, transient=True, disable=hidden, redirect_stdout=False
    ) as progress:
        bar = progress.add_task("Preparing", total=len(items))
        async with grading as grade_batch:
            progress.update(bar, description="Grading")
            async for batch in _in_batches(grade_batch, items):
                grades += batch
                progress.advance(bar, len(batch))
                if print_lines:
                    _print_lines(batch)
    return grades


async def _in_batches(grade_batch: GradeBatch, items: list[Item]) -> AsyncIterator[list[Grade]]:
    starts = range(0, len(items), BATCH_ITEMS)
    unsent = deque(starts)
    running: deque[asyncio.Future[list[Grade]]] = deque()
    try:
        for start in starts:
            # Widening one at a time staggers the batches, so that they finish in turn and not all at once.
            while unsent and len(running) < min(2 + start // BATCH_ITEMS, BATCHES_IN_FLIGHT):
                at = unsent.popleft()
                running.append(asyncio.ensure_future(grade_batch(items[at : at + BATCH_ITEMS])))
            try:
                yield await running.popleft()
            except GradeboxError as error:
                error.item = None if error.item is None else start + error.item
                raise
    finally:
        for future in running:
            future.cancel()
        await asyncio.gather(*running, return_exceptions=True)


def _print_lines(grades: Iterable[Grade]) -> None:
    sys.stdout.write("".join(to_json(grade).decode() + "\n" for grade in grades))
    sys.stdout.flush()
