"""Which replica holds which account."""

from sqlalchemy import delete, select, update

from bridge.store.queries import Queries
from bridge.store.replica import NOW
from bridge.store.tables import BOT, leases, replicas


class Leases(Queries):
    async def replicas(self) -> list[str]:
        return (await self._run(select(replicas.c.id).order_by(replicas.c.id))).scalars()

    async def holders(self) -> dict[str, str]:
        return {row.account: row.replica for row in await self._run(select(leases))}

    async def claim(self, account: str, replica: str) -> bool:
        return await self._add_if_new(leases, account=account, replica=replica)

    async def release(self, account: str, replica: str) -> None:
        await self._run(
            delete(leases).where(leases.c.account == account, leases.c.replica == replica)
        )

    async def now(self) -> int:
        """By the database's clock, which all replicas share."""
        now: int = (await self._run(select(NOW))).scalar()
        return now

    async def bot_heard(self) -> int:
        holder = select(replicas.c.bot_heard).join(leases).where(leases.c.account == BOT)
        return await self._value(holder) or 0

    async def report_bot_heard(self, replica: str, moment: int) -> None:
        await self._run(update(replicas).where(replicas.c.id == replica).values(bot_heard=moment))
