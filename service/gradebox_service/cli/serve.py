"""`gradebox serve`."""

import asyncio
import gc
import ipaddress
import logging
import os
import signal
import socket
import threading
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any

import click
import httpx
import uvicorn
import uvloop

from gradebox.errors import StorageError
from gradebox.files import read_problems
from gradebox.models import Rules
from gradebox_service import heap
from gradebox_service.batches import Batches
from gradebox_service.catalog import Catalog
from gradebox_service.cli import options
from gradebox_service.dispatch import Dispatcher
from gradebox_service.dispatch.embedded import EmbeddedPool
from gradebox_service.http.app import create_app
from gradebox_service.http.routes import Backend
from gradebox_service.limits import ServiceLimits
from gradebox_service.runs import onset
from gradebox_service.runs.history import History
from gradebox_service.runs.recorder import Recorder
from gradebox_service.service import Service
from gradebox_service.store import Store
from gradebox_worker import logs
from gradebox_worker.cores import usable_cores

# Longer than any client keeps an idle connection, so that none is closed just as a request is sent on it.
KEEP_ALIVE_SECONDS = 120
log = logging.getLogger("gradebox")


def _check_webhook(context: click.Context, option: click.Parameter, url: str | None) -> str | None:
    with suppress(httpx.InvalidURL):
        if not url or (httpx.URL(url).scheme in ("http", "https") and httpx.URL(url).host):
            return url
    raise click.BadParameter("it should be an http:// or https:// URL")


@click.command()
@options.problems
@options.setting("--host", default="127.0.0.1", help="The address to listen on.")
@options.setting("--port", type=click.IntRange(0, 65535), default=8000, help="0 picks a free one.")
@options.setting("--share-port", is_flag=True, help="Let other `serve` processes listen on this port too.")
@options.data_dir
@options.token
@options.setting("--allow-unauthenticated", is_flag=True, help="Listen beyond loopback without a token.")
@options.setting(
    "--redis-url", help="Queue for `gradebox worker`s here, instead of grading in this process's pool."
)
@options.setting(
    "--outage-seconds",
    type=click.FloatRange(min=0),
    default=15.0,
    help="How long a request under way waits without Redis or workers before its 503.",
)
@options.setting(
    "--stop-with-stdin", is_flag=True, help="Stop when stdin closes, as it does when a parent dies."
)
@options.setting(
    "--onset-share",
    type=click.FloatRange(0, 1, min_open=True),
    default=onset.DEFAULT_SHARE,
    help="Alert once this share of a run's training rollouts tamper with the tests.",
)
@options.setting("--webhook-url", callback=_check_webhook, help="Where to POST each onset alert.")
@options.log_format
@options.slots
@options.allow_package
@options.fields(Rules)
@options.fields(ServiceLimits)
def serve(
    problem_files: tuple[str, ...],
    host: str,
    port: int,
    share_port: bool,
    data_dir: Path,
    token: str | None,
    allow_unauthenticated: bool,
    redis_url: str | None,
    outage_seconds: float,
    stop_with_stdin: bool,
    onset_share: float,
    webhook_url: str | None,
    log_format: str,
    slots: int | None,
    allowed_packages: tuple[str, ...],
    **values: Any,
) -> None:
    """Serve grades over HTTP. The rule options are the defaults for requests."""
    logs.configure(log_format)
    default_rules, limits = options.build(Rules, values), options.build(ServiceLimits, values)
    limits.check_rules(default_rules)
    listener = _bind(host, port, share_port)
    if not (token or allow_unauthenticated or ipaddress.ip_address(listener.getsockname()[0]).is_loopback):
        raise click.UsageError(
            f"Anyone who can reach {host} could run code here. "
            "Set GRADEBOX_TOKEN, or pass --allow-unauthenticated."
        )
    problems = read_problems(*problem_files)
    if redis_url:
        from gradebox_service.dispatch.queued import QueuedPool  # Redis and RQ are slow to import

        pool: Dispatcher = QueuedPool(redis_url, outage_seconds)
    else:
        confinement = options.confinement_hiding((*problem_files, data_dir), allowed_packages)
        pool = EmbeddedPool(confinement, slots or usable_cores())

    async def run() -> None:
        async with AsyncExitStack() as stack:
            store = Store(data_dir)
            stack.callback(store.close)
            await stack.enter_async_context(pool)
            catalog = Catalog(problems, store, pool, shared=share_port)
            await catalog.restore()
            if redis_url:  # the workers may come later
                stack.callback(asyncio.create_task(catalog.prepare()).cancel)
            else:
                await catalog.prepare()
            with suppress(StorageError):  # grading without a run needs no disk
                await History(store).sweep()
            recorder = Recorder(store, onset_share, webhook_url)
            stack.callback(asyncio.create_task(recorder.deliver_alerts()).cancel)
            service = Service(pool, catalog.problems, default_rules, limits, recorder)
            batches = Batches(service, store)
            stack.push_async_callback(batches.pause)
            await batches.resume()
            await _listen(listener, Backend(service, catalog, batches, store, token))

    if stop_with_stdin:
        threading.Thread(target=_stop_at_end_of_input, daemon=True).start()
    uvloop.run(run())


def _stop_at_end_of_input() -> None:
    while os.read(0, 4096):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


async def _listen(listener: socket.socket, backend: Backend) -> None:
    """Returns after SIGTERM or SIGINT, once the requests under way have their replies."""
    config = uvicorn.Config(
        create_app(backend),
        log_config=None,
        access_log=False,
        lifespan="off",
        proxy_headers=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
    )
    server = uvicorn.Server(config)
    config.load()
    gc.freeze()  # or a full collection would walk every loaded problem, in the middle of a step
    heap.keep_freed_memory()
    # uvicorn raises the signal again after draining, which by default would skip our own clean-up.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: setattr(server, "should_exit", True))
    listener.listen(config.backlog)
    address, port = listener.getsockname()[:2]
    url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
    log.info(
        "Listening on %s with %d problems", url, len(backend.catalog.problems), extra={"fields": {"url": url}}
    )
    await server.serve([listener])


def _bind(host: str, port: int, shared: bool) -> socket.socket:
    """Binds first, so that a port in use is reported at once. Connections are refused until `listen`."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, shared)
        listener.bind(address)
    except OSError as error:
        raise click.ClickException(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
    return listener
