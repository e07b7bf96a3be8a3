"""Reads a folder of verl's rollout dumps: `<step>.jsonl` files with `input`, `output`, `gts` and `uid`."""

import hashlib
import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from gradebox import trainers
from gradebox.errors import FileError, RequestError
from gradebox.models import Item, Problem
from gradebox.rows import Row, read_rows
from gradebox.validation import brief, explain
from gradebox_service import prompts

INFERRED_TRUNCATION = (
    "From verl's dumps, where truncation is inferred: only thinking that never closes counts as truncated."
)
_FILE_NAME = re.compile(r"(\d{1,15})\.jsonl(?:\.gz)?", re.IGNORECASE)
_ROLLOUT_SUFFIX = re.compile(r"_\d+_\d+$")  # verl writes a uid as <group>_<rollout>_<turn>
log = logging.getLogger("gradebox")


class Dumped(NamedTuple):
    place: str
    item: Item
    step: int


def dump_files(folder: Path) -> tuple[dict[int, Path], list[Path]]:
    """The file of each step, in order, and what else the folder holds."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise FileError(f"{folder}: {error.strerror}") from None
    files: dict[int, Path] = {}
    for path in entries:
        if (named := _FILE_NAME.fullmatch(path.name)) and files.setdefault(int(named[1]), path) != path:
            raise FileError(f"{path}: {files[int(named[1])].name} is a dump of the same step")
    if not files:
        raise FileError(f"{folder}: the folder holds no <step>.jsonl, as verl's rollout_data_dir does")
    return dict(sorted(files.items())), [path for path in entries if path not in files.values()]


def read_dumps(files: Mapping[int, Path], problems: Mapping[str, Problem]) -> Iterator[Dumped]:
    ids_by_tests = {tuple(problem.tests): key for key, problem in problems.items()}
    for step, path in files.items():
        if not (rows := list(read_rows(path, "items"))):
            log.warning("%s is empty, so step %d will be missing", path, step)
        for row in rows:
            try:
                yield Dumped(row.place, Item(**_fields(row, ids_by_tests)), step)
            except ValidationError as error:
                raise FileError(f"{row.place}: bad dump row: {explain(error.errors())}") from None
            except RequestError as error:
                raise FileError(f"{row.place}: bad dump row: {error}") from None


def _fields(row: Row, ids_by_tests: Mapping[tuple[str, ...], str]) -> dict[str, Any]:
    value = row.value if isinstance(row.value, dict) else {}
    prompt, output, truth, uid = (value.get(name) for name in ("input", "output", "gts", "uid"))
    if not isinstance(output, str):
        raise RequestError(f"`output` should be the response's text, got {brief(output)}")
    if isinstance(truth, list):  # the original's dataset has the tests themselves as its ground truth
        truth = ids_by_tests.get(tuple(map(str, truth)))
    if truth is None:
        raise RequestError("`gts` should be a problem's id, or the tests of a problem from --problems")
    prompt = prompt if isinstance(prompt, str) else ""
    group = hashlib.sha256(ascii((prompt, truth)).encode()).hexdigest()[:16]
    flag = value.get("truncated")  # gradebox's own extra, which only validation dumps keep
    return {
        **prompts.read_prompt(prompt),
        **trainers.label_fields(truth),
        "id": uid,
        "group": group if uid is None else _ROLLOUT_SUFFIX.sub("", str(uid)),
        "response": trainers.with_opening_tag(prompt, output),
        "truncated": bool(flag) if flag in (0, 1) else None,
    }
