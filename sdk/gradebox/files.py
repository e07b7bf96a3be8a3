"""Item and problem files. A bad row is named by its file and line."""

from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from gradebox.errors import FileError
from gradebox.models import Item, Problem
from gradebox.rows import Path, Row, read_rows
from gradebox.validation import brief, explain

_Model = TypeVar("_Model", bound=BaseModel)


class ProblemRow(NamedTuple):
    place: str
    value: dict[str, Any]  # as it stands in the file
    problem: Problem


def read_items(path: Path) -> list[Item]:
    return [item for _, item in read_placed_items(path)]


def read_placed_items(path: Path) -> list[tuple[str, Item]]:
    """Each item with its `file:line`."""
    return [(row.place, _validate(Item, row)) for row in read_rows(path, "items")]


def read_problems(*paths: Path) -> dict[str, Problem]:
    """The problems of all the files, by id as a string. An id may repeat only for the same problem."""
    return {key: row.problem for key, row in read_problem_rows(*paths).items()}


def read_problem_rows(*paths: Path) -> dict[str, ProblemRow]:
    found: dict[str, ProblemRow] = {}
    for path in paths:
        rows = list(read_rows(path, "problems"))
        if not rows:
            raise FileError(f"{path}: the file holds no problems")
        for row in rows:
            problem = _validate(Problem, row)
            if problem.id is None:
                raise FileError(f"{row.place}: `id` is missing")
            key = str(problem.id)
            first = found.setdefault(key, ProblemRow(row.place, row.value, problem))
            if first.problem.digest != problem.digest:
                raise FileError(f"{row.place}: id {brief(key)} names a different problem at {first.place}")
    return found


def _validate(model: type[_Model], row: Row) -> _Model:
    try:
        return model.model_validate(row.value)
    except ValidationError as error:
        raise FileError(f"{row.place}: bad {model.__name__.lower()}: {explain(error.errors())}") from None
