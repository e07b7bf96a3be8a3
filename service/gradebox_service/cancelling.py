"""Ends asyncio tasks that are no longer wanted."""

import asyncio
from typing import Any


async def cancel_all(*tasks: asyncio.Future[Any]) -> None:
    """Cancels the tasks and waits until each has ended. Their results and errors are dropped."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
