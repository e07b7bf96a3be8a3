"""What a command works with: a service at `--url`, or this machine and its data directory."""

import logging
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

from gradebox.client import AsyncClient
from gradebox.errors import NotFoundError
from gradebox.models import Problem, Rules
from gradebox_service.dispatch import Dispatcher
from gradebox_service.limits import ServiceLimits
from gradebox_service.runs.history import History
from gradebox_service.runs.recorder import Recorder
from gradebox_service.service import Service
from gradebox_service.store import FILE_NAME, Store

# Limits protect a service from its callers. A command's caller is its operator.
_NO_LIMITS = ServiceLimits(
    max_response_bytes=sys.maxsize,
    max_queue_depth=sys.maxsize,
    max_cpu_seconds=sys.maxsize,
    max_memory_mb=sys.maxsize,
)


@asynccontextmanager
async def history(data_dir: Path, url: str | None, token: str | None) -> AsyncIterator[History | AsyncClient]:
    if url:
        async with AsyncClient(url, token=token, retry_seconds=0) as client:
            yield client
    else:
        with closing(existing_store(data_dir)) as store:
            yield History(store)


def existing_store(data_dir: Path) -> Store:
    if not (data_dir / FILE_NAME).exists():
        raise NotFoundError(f"nothing is recorded in {data_dir}: give --data-dir, or a service's --url")
    return Store(data_dir)


def local_service(pool: Dispatcher, problems: dict[str, Problem], store: Store) -> Service:
    logging.getLogger("gradebox").setLevel(logging.WARNING)  # not a line for each batch
    return Service(pool, problems, Rules(), _NO_LIMITS, Recorder(store))
