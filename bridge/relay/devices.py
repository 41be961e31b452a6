"""The store, as an account's sign-in sees it."""

from bridge.core.devices import Device
from bridge.core.ids import UserId
from bridge.store import Database


class StoredDevice:
    def __init__(self, user: UserId, database: Database) -> None:
        self._user = user
        self._database = database

    async def load_device(self) -> Device | None:
        async with self._database.transaction() as tx:
            return await tx.accounts.device(self._user)

    async def save_device(self, device: Device) -> None:
        async with self._database.transaction() as tx:
            await tx.accounts.save_device(device)
