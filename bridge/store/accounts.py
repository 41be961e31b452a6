"""The Matrix devices that the bridge holds."""

from sqlalchemy import select, update

from bridge.core.devices import Device
from bridge.core.ids import UserId
from bridge.store.queries import Queries
from bridge.store.tables import accounts


class Accounts(Queries):
    async def device(self, user: UserId) -> Device | None:
        row = (await self._run(select(accounts).where(accounts.c.user_id == user))).first()
        return Device(user, row.device_id, row.access_token) if row else None

    async def save_device(self, device: Device) -> None:
        await self._put(
            accounts, user_id=device.user, device_id=device.id, access_token=device.access_token
        )

    async def cursor(self, user: UserId) -> str | None:
        query = select(accounts.c.sync_cursor).where(accounts.c.user_id == user)
        cursor: str | None = (await self._run(query)).scalar()
        return cursor

    async def save_cursor(self, user: UserId, cursor: str) -> None:
        await self._run(
            update(accounts).where(accounts.c.user_id == user).values(sync_cursor=cursor)
        )
