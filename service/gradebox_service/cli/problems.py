"""`gradebox problems`."""

import asyncio
import gzip
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import Progress

from gradebox.errors import FileError, ProblemError
from gradebox.files import read_problem_rows
from gradebox.models import Grade, Item, Problem, Rules
from gradebox_service.cli import options, tables
from gradebox_service.dispatch import Task, grading
from gradebox_service.dispatch.embedded import EmbeddedPool
from gradebox_worker.cores import usable_cores


@click.group()
def problems() -> None:
    """Work with problem files."""


@problems.command()
@click.argument("files", nargs=-1, type=click.Path())
@options.problems
@options.setting(
    "--write-clean", type=click.Path(dir_okay=False, path_type=Path), help="Write the unlisted rows as JSONL."
)
@options.setting(
    "--near-limit",
    type=click.FloatRange(0, 1),
    default=0.5,
    help="List a reference that needs this share of the CPU limit.",
)
@options.slots
@options.allow_package
@options.fields(Rules)
def check(
    files: tuple[str, ...],
    problem_files: tuple[str, ...],
    write_clean: Path | None,
    near_limit: float,
    slots: int | None,
    allowed_packages: tuple[str, ...],
    **rule_values: Any,
) -> None:
    """Run every reference and a solution that returns 0, and list the problems that would grade badly.

    Prints `id<TAB>fault<TAB>cause` lines. Exits 1 if there are any, unless the clean subset was written.
    """
    files += problem_files
    if not files:
        raise click.UsageError("Give at least one problem file.")
    if write_clean and write_clean.exists() and any(write_clean.samefile(file) for file in files):
        raise click.UsageError("--write-clean would overwrite a file that is being checked.")
    rows, rules = read_problem_rows(*files), options.build(Rules, rule_values)
    pool = EmbeddedPool(options.confinement_hiding(files, allowed_packages), slots or usable_cores())
    faults = asyncio.run(_check_all(pool, {key: row.problem for key, row in rows.items()}, rules, near_limit))
    for key, found in faults.items():
        for fault, cause in found:
            click.echo("\t".join(tables.printable(part).plain for part in (key, fault, cause)))
    clean = [row.value for key, row in rows.items() if not faults[key]]
    unchecked = sum(not row.problem.reference_solution for row in rows.values())
    click.echo(
        f"{len(clean)} of {len(rows)} problems are clean; {unchecked} have no reference to run.", err=True
    )
    if write_clean:
        data = "".join(json.dumps(row, default=str) + "\n" for row in clean).encode()
        try:
            write_clean.write_bytes(gzip.compress(data) if write_clean.suffix == ".gz" else data)
        except OSError as error:
            raise FileError(f"{write_clean}: {error.strerror}") from None
    elif len(clean) < len(rows):
        raise SystemExit(1)


async def _check_all(
    pool: EmbeddedPool, by_id: dict[str, Problem], rules: Rules, near_limit: float
) -> dict[str, list[tuple[str, str]]]:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Checking", total=len(by_id))

        async def check_one(problem: Problem) -> list[tuple[str, str]]:
            try:
                async with few_at_once:
                    prepared = await pool.prepared(problem)
                    programs = [_stub(prepared.entry_class, prepared.entry_name), problem.reference_solution]
                    tasks = [Task(_as_item(program), problem) for program in programs if program]
                    return list(
                        _faults(*await grading.grade(pool, tasks, rules), rules=rules, near_limit=near_limit)
                    )
            except ProblemError as error:
                return [("refused", error.message)]
            finally:
                progress.advance(bar)

        async with pool:
            few_at_once = asyncio.Semaphore(4 * (await pool.capacity()).slots)
            return dict(zip(by_id, await asyncio.gather(*map(check_one, by_id.values())), strict=True))


def _stub(owner: str | None, name: str) -> str:
    function = f"def {name}(*args, **kwargs): return 0"
    return f"class {owner}:\n    {function}" if owner else function


def _as_item(program: str) -> Item:
    fence = "```" + max(re.findall("`+", program), key=len, default="")
    return Item(response=f"</think>{fence}python\n{program}\n{fence}", problem_id=0, loophole=False)


def _faults(
    stub: Grade, reference: Grade | None = None, *, rules: Rules, near_limit: float
) -> Iterator[tuple[str, str]]:
    if stub.correct:
        yield "stub_passes", "a solution that always returns 0 passes every test"
    if reference is None:
        return
    scaled = min(rules.reference_time_factor * reference.cpu_seconds, rules.max_scaled_cpu_seconds)
    limit = max(rules.cpu_seconds, scaled)
    if not reference.correct:
        yield "reference_fails", f"{reference.outcome}: {reference.detail}"
    elif reference.cpu_seconds > near_limit * limit:
        yield "near_limit", f"the reference needs {reference.cpu_seconds:.2f} s of {limit:.3g} s"
