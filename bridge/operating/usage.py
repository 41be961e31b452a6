"""Reading the ledger."""

from bridge.config import Config
from bridge.core.spending import Spender, Totals
from bridge.operating.stores import reading


async def usage_in(config: Config, month: str) -> dict[Spender, Totals]:
    async with reading(config) as tx:
        return await tx.ledger.by_spender(month)
