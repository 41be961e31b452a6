"""Which replica holds which account."""

from sqlalchemy import delete, select

from bridge.store.queries import Queries
from bridge.store.tables import leases, replicas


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
