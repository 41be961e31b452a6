"""A call's time enters the ledger as it passes, so limits see it, and a crash loses little."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil

from bridge.config import Config
from bridge.core.spending import Spender, Totals, month_of
from bridge.relay.budgets import tell_of_limits
from bridge.store import Database

_STEP = timedelta(seconds=5)


@dataclass(slots=True)
class Minutes:
    config: Config
    database: Database
    spender: Spender
    counted_until: datetime

    async def count_if_due(self) -> None:
        if self.database.clock() - self.counted_until >= _STEP:
            await self.count()

    async def count(self) -> None:
        """A second that has begun counts."""
        async with self.database.transaction() as tx:
            seconds = max(0, ceil((tx.now - self.counted_until).total_seconds()))
            await tx.ledger.add(month_of(tx.now), self.spender, Totals(call_seconds=seconds))
            await tell_of_limits(tx, self.config, self.spender)
        self.counted_until += timedelta(seconds=seconds)
