"""Noticing that our own clock has been set back, which would prolong each wait in the store."""

import asyncio
import time
from contextlib import suppress

import structlog

from bridge.core.clock import CLOCK_SLACK
from bridge.store import Database, StoreUnavailable

log = structlog.get_logger()

_TICK_SECONDS = 0.5


async def watch_clock(database: Database) -> None:
    """It looks at the store at each start too, since the clock may have changed meanwhile."""
    highest = None
    while True:
        offset = database.clock().timestamp() - time.monotonic()
        if highest is None or offset < highest - CLOCK_SLACK.total_seconds():
            with suppress(StoreUnavailable):
                await catch_up_with_clock(database)
                highest = offset
        else:
            highest = max(highest, offset)
        await asyncio.sleep(_TICK_SECONDS)


async def catch_up_with_clock(database: Database) -> None:
    async with database.transaction() as tx:
        if await tx.stamps.bring_back(tx.now):
            log.warning("the clock has been set back")
            await tx.upkeep.wake_unfinished()
