"""`gradebox serve`."""

import asyncio
import ipaddress
import logging
import signal
import socket
from pathlib import Path
from typing import Any

import click
import uvicorn

from gradebox.files import read_problems
from gradebox.models import Problem
from gradebox.validation import brief
from gradebox_service.app import create_app
from gradebox_service.cli import options
from gradebox_service.dispatch.embedded import EmbeddedPool
from gradebox_service.service import Service
from gradebox_worker.cores import usable_cores

# Longer than any client keeps an idle connection, so that none is closed just as a request is sent on it.
KEEP_ALIVE_SECONDS = 120
log = logging.getLogger("gradebox")


@click.command()
@options.problems
@options.setting("--host", default="127.0.0.1", help="The address to listen on.")
@options.setting("--port", type=click.IntRange(0, 65535), default=8000, help="0 picks a free one.")
@options.setting(
    "--data-dir", type=click.Path(file_okay=False, path_type=Path), help="Reserved for stored data."
)
@options.token
@options.setting("--allow-unauthenticated", is_flag=True, help="Listen beyond loopback without a token.")
@options.slots
@options.allow_package
@options.rules
def serve(
    problem_files: tuple[str, ...],
    host: str,
    port: int,
    data_dir: Path | None,
    token: str | None,
    allow_unauthenticated: bool,
    slots: int | None,
    allowed_packages: tuple[str, ...],
    **rules: Any,
) -> None:
    """Serve grades over HTTP. The rule options are the defaults for requests."""
    default_rules = options.rules_from(rules)
    listener = _bind(host, port)
    address, port = listener.getsockname()[:2]
    if not (token or allow_unauthenticated or ipaddress.ip_address(address).is_loopback):
        raise click.UsageError(
            f"Anyone who can reach {host} could run code here. "
            "Set GRADEBOX_TOKEN, or pass --allow-unauthenticated."
        )
    problems = read_problems(*problem_files)
    pool = EmbeddedPool(options.confinement_hiding(problem_files, allowed_packages), slots or usable_cores())

    async def run() -> None:
        async with pool:
            await _load(pool, problems)
            capacity = await pool.capacity()
            app = create_app(Service(pool, problems, default_rules), token)
            config = uvicorn.Config(
                app, log_config=None, access_log=False, lifespan="off", timeout_keep_alive=KEEP_ALIVE_SECONDS
            )
            listener.listen(config.backlog)
            url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
            log.info("Listening on %s with %d slots (%s)", url, capacity.slots, ", ".join(capacity.isolation))
            # uvicorn drains on these, then raises them again, which would skip closing the pool.
            for stop in (signal.SIGINT, signal.SIGTERM):
                signal.signal(stop, lambda *_: setattr(server, "should_exit", True))
            server = uvicorn.Server(config)
            await server.serve([listener])

    asyncio.run(run())


def _bind(host: str, port: int) -> socket.socket:
    """Binds first, so that a port in use is reported at once. Connections are refused until `listen`."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        raise click.ClickException(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
    return listener


async def _load(pool: EmbeddedPool, problems: dict[str, Problem]) -> None:
    if problems:
        log.info("Preparing %d problems", len(problems))
    refused = await pool.load(problems.values())
    for key, problem in problems.items():
        if problem.digest in refused:
            log.warning("Problem %s cannot be graded: %s", brief(key), refused[problem.digest])
