"""`gradebox doctor`."""

import platform
from contextlib import closing

import click

from gradebox import __version__
from gradebox_service.cli import options
from gradebox_worker import guards
from gradebox_worker.cores import usable_cores
from gradebox_worker.sandbox.local import FILE_LAYERS, LocalSandbox, find_confinement


@click.command()
@options.allow_package
def doctor(allowed_packages: tuple[str, ...]) -> None:
    """Try each guard for real, and say which are in force. Exits 1 unless all are."""
    host = f"{platform.system()} {platform.release()} {platform.machine()}"
    click.echo(
        f"gradebox {__version__}, Python {platform.python_version()}, {host}, {usable_cores()} usable cores"
    )
    confinement = find_confinement(allowed_packages)
    with closing(LocalSandbox(confinement)) as sandbox:
        tried = [*guards.try_walls(sandbox), *guards.try_limits(sandbox)]
    click.echo(f"Packages that responses may import: {', '.join(confinement.library.packages)}")
    click.echo("\nKernel features (seccomp, and at least one of the other two)")
    _row("seccomp", "in force", "green")
    for layer in FILE_LAYERS:
        why = confinement.missing.get(layer)
        _row(layer, f"not available ({why})" if why else "in force", "yellow" if why else "green")
    click.echo("\nGuards, each tried by a program in the sandbox")
    for guard in tried:
        _row(
            guard.name,
            "ok" if guard.in_force else f"FAILED ({guard.detail})",
            "green" if guard.in_force else "red",
        )
    if not all(guard.in_force for guard in tried):
        raise click.ClickException("This machine cannot grade safely. Use Docker: see docs/sandbox.md.")
    click.echo("\nThis machine can grade safely.")


def _row(name: str, state: str, colour: str) -> None:
    click.echo(f"  {name:<32}{click.style(state, fg=colour)}")
