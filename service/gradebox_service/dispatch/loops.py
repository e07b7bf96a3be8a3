"""Keeps a dispatcher's endless loops running."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from gradebox_service.cancelling import cancel_all

RESTART_DELAY_SECONDS = 1.0
log = logging.getLogger("gradebox")


class SupervisedLoops:
    """A loop that raises is logged and started again. Otherwise every request would wait for it for ever."""

    def __init__(self) -> None:
        self._tasks: list[asyncio.Task[None]] = []

    def start(self, name: str, loop: Callable[[], Awaitable[None]]) -> None:
        self._tasks.append(asyncio.create_task(_keep_running(name, loop)))

    async def stop(self) -> None:
        await cancel_all(*self._tasks)


async def _keep_running(name: str, loop: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await loop()
        except Exception:
            log.exception("The loop that %s failed, and starts again", name)
        await asyncio.sleep(RESTART_DELAY_SECONDS)
