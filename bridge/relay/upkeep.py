"""Housekeeping: picking up unfinished work, and pruning what is past its retention."""

import asyncio
from datetime import timedelta

import structlog

from bridge.core.clock import Clock
from bridge.store import Database

log = structlog.get_logger()

_EVERY_SECONDS = 600


async def keep_up(database: Database, retention: timedelta, clock: Clock) -> None:
    while True:
        try:
            async with database.transaction() as tx:
                await tx.upkeep.wake_unfinished()
            while await _prune_some(database, retention, clock):
                pass
        except Exception:
            log.exception("upkeep failed")
        await asyncio.sleep(_EVERY_SECONDS)


async def _prune_some(database: Database, retention: timedelta, clock: Clock) -> bool:
    async with database.transaction() as tx:
        return await tx.upkeep.prune(finished_before=clock() - retention, now=clock())
