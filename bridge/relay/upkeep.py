"""Picking up unfinished work, and pruning what is past its retention."""

import asyncio
from contextlib import suppress
from datetime import timedelta

import structlog

from bridge.relay.erasing import BETWEEN_STEPS
from bridge.store import Database, StoreUnavailable

log = structlog.get_logger()

_SWEEP_SECONDS = 15
_PRUNE_SECONDS = 600


async def sweep(database: Database) -> None:
    """Finds work whose wake-up call was lost, in an outage or because another process wrote it."""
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


async def prune(database: Database, retention: timedelta) -> None:
    while True:
        with suppress(StoreUnavailable):
            has_more = True
            while has_more:
                async with database.transaction() as tx:
                    has_more = await tx.upkeep.prune(finished_before=tx.now - retention, now=tx.now)
                await asyncio.sleep(BETWEEN_STEPS.total_seconds())
        await asyncio.sleep(_PRUNE_SECONDS)
