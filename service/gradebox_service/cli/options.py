"""Options that several commands share. Each is also a GRADEBOX_* variable."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar, get_args

import click
from pydantic import ValidationError

from gradebox.errors import FileError
from gradebox.models import Rules
from gradebox.validation import explain
from gradebox_worker.sandbox.local import Confinement, find_confinement

_Command = TypeVar("_Command", bound=Callable[..., Any])


def setting(flag: str, *names: str, **options: Any) -> Callable[[_Command], _Command]:
    variable = "GRADEBOX_" + flag.partition("/")[0].removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, show_envvar=True, **{"show_default": True, **options})


def problems(command: _Command) -> _Command:
    return setting(
        "--problems", "problem_files", type=click.Path(), multiple=True, help="A problem file. Repeats."
    )(command)


def allow_package(command: _Command) -> _Command:
    return setting(
        "--allow-package",
        "allowed_packages",
        multiple=True,
        metavar="NAME",
        help="An installed package that responses may import, besides sortedcontainers. Repeats.",
    )(command)


def slots(command: _Command) -> _Command:
    return setting(
        "--slots",
        type=click.IntRange(min=1),
        show_default="the usable cores",
        help="Responses graded at once.",
    )(command)


def token(command: _Command) -> _Command:
    return setting("--token", help="The bearer token. Prefer the variable: `ps` shows arguments.")(command)


def rules(command: _Command) -> _Command:
    """One option for each field of Rules, for `rules_from`."""
    for name, field in reversed(Rules.model_fields.items()):
        flag = name.replace("_", "-")
        choices = get_args(field.annotation)
        command = setting(
            f"--{flag}/--no-{flag}" if field.annotation is bool else f"--{flag}",
            type=click.Choice(choices) if choices else field.annotation,
            default=None,
            help=f"{field.description} Default: {str(field.default).lower()}.",
        )(command)
    return command


def rules_from(values: dict[str, Any]) -> Rules:
    try:
        return Rules(**{name: value for name, value in values.items() if value is not None})
    except ValidationError as error:
        raise click.UsageError(explain(error.errors())) from None


def confinement_hiding(files: Iterable[str], allowed_packages: Iterable[str]) -> Confinement:
    confinement = find_confinement(allowed_packages)
    for file in files:
        if confinement.library.exposes(file):
            raise FileError(
                f"{file}: responses could read it, since it is inside the library or an allowed package"
            )
    return confinement
