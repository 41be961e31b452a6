"""Housekeeping: picking up unfinished work, and pruning what is past its retention."""

import asyncio
from contextlib import suppress
from datetime import timedelta

import structlog

from bridge.core.clock import Clock
from bridge.store import Database, StoreUnavailable

log = structlog.get_logger()

_SWEEP_SECONDS = 15
_PRUNE_SECONDS = 600


async def sweep(database: Database) -> None:
    """The net under the wake-up calls, which an outage or another process's writes can bypass."""
    while True:
        is_thorough = database.is_sweep_due.is_set()
        database.is_sweep_due.clear()
        try:
            async with database.transaction(announce=False) as tx:
                await tx.upkeep.wake_unfinished(timers_too=is_thorough)
        except StoreUnavailable:
            if is_thorough:
                database.sweep_soon()
            await asyncio.sleep(1)
        with suppress(TimeoutError):
            async with asyncio.timeout(_SWEEP_SECONDS):
                await database.is_sweep_due.wait()


async def prune(database: Database, retention: timedelta, clock: Clock) -> None:
    while True:
        with suppress(StoreUnavailable):
            while await _prune_some(database, retention, clock):
                pass
        await asyncio.sleep(_PRUNE_SECONDS)


async def _prune_some(database: Database, retention: timedelta, clock: Clock) -> bool:
    async with database.transaction() as tx:
        return await tx.upkeep.prune(finished_before=clock() - retention, now=clock())
