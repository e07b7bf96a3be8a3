"""`gradebox doctor`."""

import platform
from contextlib import closing

import click

from gradebox import __version__
from gradebox_service.cli import options
from gradebox_worker import guards
from gradebox_worker.cores import usable_cores
from gradebox_worker.sandbox import Sandbox
from gradebox_worker.sandbox.docker import DockerSandbox, DockerSettings
from gradebox_worker.sandbox.local import LocalSandbox, find_confinement


@click.command()
@options.sandbox(default="local")
@options.allow_package
def doctor(
    sandbox: str,
    sandbox_image: str,
    sandbox_runtime: str | None,
    max_memory_mb: int,
    allowed_packages: tuple[str, ...],
) -> None:
    """Try each guard for real, and say which are in force. Exits 1 unless all are."""
    host = f"{platform.system()} {platform.release()} {platform.machine()}"
    click.echo(f"gradebox {__version__}, {host}, {usable_cores()} usable cores")
    missing = {}
    if sandbox == "docker":
        options.refuse_packages_for_docker(allowed_packages)
        box: Sandbox = DockerSandbox(DockerSettings(sandbox_image, sandbox_runtime, max_memory_mb))
    else:
        confinement = find_confinement(allowed_packages)
        box, missing = LocalSandbox(confinement), confinement.missing
    with closing(box):
        tried = [*guards.try_walls(box), *guards.try_limits(box)]
    click.echo(f"Responses run on Python {box.python} and may import: {', '.join(box.packages)}")
    click.echo("\nWalls")
    for wall in box.isolation:
        _row(wall, "in force", "green")
    for wall, why in missing.items():
        _row(wall, f"not available ({why}); the others are enough", "yellow")
    click.echo("\nGuards, each tried by a program in the sandbox")
    for guard in tried:
        _row(
            guard.name,
            "ok" if guard.in_force else f"FAILED ({guard.detail})",
            "green" if guard.in_force else "red",
        )
    if not all(guard.in_force for guard in tried):
        raise click.ClickException("This machine cannot grade safely. See docs/sandbox.md.")
    click.echo("\nThis machine can grade safely.")


def _row(name: str, state: str, colour: str) -> None:
    click.echo(f"  {name:<32}{click.style(state, fg=colour)}")
