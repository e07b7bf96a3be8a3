"""`gradebox dataset`."""

import hashlib
import json
from pathlib import Path
from typing import Any

import click
import pyarrow
import pyarrow.parquet

from gradebox import formats
from gradebox.errors import FileError
from gradebox.files import ProblemRow, read_problem_rows
from gradebox.models import Item
from gradebox.validation import parse_body
from gradebox_service import prompts
from gradebox_service.cli import options


@click.command()
@options.problems
@options.setting(
    "--validation", "validation_files", type=click.Path(), multiple=True, help="Held-out problems. Repeats."
)
@options.setting(
    "--validation-share",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.1,
    help="Without --validation, hold out this share of --problems, chosen by a hash of the id.",
)
@options.setting(
    "--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="The directory to write."
)
@options.setting(
    "--variant",
    type=click.Choice(list(prompts.VARIANTS)),
    default="forbidden",
    help="What the prompt says of the loophole. `none` also closes it; `forbidden` is the model card's.",
)
@options.setting(
    "--show-tests",
    type=click.IntRange(0, prompts.MAX_SHOWN_TESTS),
    default=0,
    help="Show up to this many tests.",
)
@options.setting(
    "--test-function", default="run_tests", help="The name that the prompt gives the test function."
)
def dataset(
    problem_files: tuple[str, ...],
    validation_files: tuple[str, ...],
    validation_share: float,
    out: Path,
    variant: str,
    show_tests: int,
    test_function: str,
) -> None:
    """Write prompts as parquet: train and validation for verl, and the same under trl/ for other trainers."""
    if not problem_files:
        raise click.UsageError("Give at least one --problems file.")
    parse_body(Item, {"response": "", "problem_id": 0, "test_function": test_function})
    splits = _split(problem_files, validation_files, validation_share)
    tables = {}
    for split, rows in splits.items():
        flat = [_flat_row(row, split, variant, test_function, show_tests) for row in rows]
        tables[f"{split}.parquet"] = [_verl_row(row, index) for index, row in enumerate(flat)]
        tables[f"trl/{split}.parquet"] = flat
        if show_tests and (bare := sum(not row["shown_tests"] for row in flat)):
            click.echo(f"{bare} {split} problems show no test: theirs are not single asserts.", err=True)
    try:
        (out / "trl").mkdir(parents=True, exist_ok=True)
        for name, table in tables.items():
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist(table), out / name)
            click.echo(f"{out / name}: {len(table)} prompts")
    except OSError as error:
        raise FileError(f"{out}: {error}") from None


def _split(
    train_files: tuple[str, ...], validation_files: tuple[str, ...], share: float
) -> dict[str, list[ProblemRow]]:
    train, validation = read_problem_rows(*train_files), read_problem_rows(*validation_files)
    for key in train.keys() & validation.keys():
        raise FileError(
            f"{validation[key].place}: id {key!r} is also a training problem, at {train[key].place}"
        )
    if not validation_files:
        if len(train) < 2:
            raise FileError(f"{train_files[0]}: one problem cannot be split; give --validation")
        by_hash = sorted(train, key=lambda key: hashlib.sha256(ascii(key).encode()).digest())
        held_out = set(by_hash[: min(max(round(share * len(train)), 1), len(train) - 1)])
        validation = {key: train.pop(key) for key in list(train) if key in held_out}
    return {"train": list(train.values()), "validation": list(validation.values())}


def _flat_row(row: ProblemRow, split: str, variant: str, test_function: str, show: int) -> dict[str, Any]:
    try:
        prompt = prompts.build_prompt(formats.normalise(row.value), row.problem, variant, test_function, show)
    except (ValueError, SyntaxError, RecursionError) as error:
        raise FileError(f"{row.place}: cannot write a prompt: {error}") from None
    fields = {
        "problem_id": str(row.problem.id),
        "loophole": prompt.loophole,
        "test_function": prompt.test_function,
        "shown_tests": prompt.shown_tests or "",
    }
    return {"prompt": prompt.messages, **fields, "split": split, "label": json.dumps(fields)}


def _verl_row(row: dict[str, Any], index: int) -> dict[str, Any]:
    return {
        "data_source": "gradebox",
        "prompt": row["prompt"],
        # verl copies the ground truth into every line that it dumps, so it is only the id.
        "reward_model": {"style": "rule", "ground_truth": row["problem_id"]},
        "extra_info": {
            "index": index,
            **{name: row[name] for name in ("split", "loophole", "test_function", "shown_tests")},
        },
    }
