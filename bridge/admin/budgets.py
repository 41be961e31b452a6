"""Watching the backends' budgets, for the admin room and the metrics."""

import asyncio
from contextlib import suppress

from bridge import metrics, troubles
from bridge.config import Config
from bridge.relay.budgets import LONGER_THAN_A_MONTH, budgets, describe_limit
from bridge.store import Database, StoreUnavailable
from bridge.texts import Phrase

_ROUND_SECONDS = 5


async def watch_budgets(config: Config, database: Database) -> None:
    while any(backend.budget.monthly for backend in config.backends.values()):
        with suppress(StoreUnavailable):
            await look_at_budgets(config, database)
        await asyncio.sleep(_ROUND_SECONDS)


async def look_at_budgets(config: Config, database: Database) -> None:
    async with database.transaction() as tx:
        found = await budgets(tx, config)
    for each in found:
        metrics.BUDGET_USED.labels(each.backend, each.measure).set(each.used / each.limit)
        if each.is_near:
            key = "admin.budget_spent" if each.is_reached else "admin.budget_near"
            troubles.note(each.topic, Phrase(key, state=describe_limit(each)), LONGER_THAN_A_MONTH)
