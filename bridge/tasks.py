"""Ending tasks that outlive the block which started them, where a `TaskGroup` does not fit."""

import asyncio
from typing import Any


async def stop(*tasks: asyncio.Future[Any]) -> None:
    """Cancel them, and wait until each has ended. Their errors are dropped."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
