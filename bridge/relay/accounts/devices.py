"""The store, as one account's connection sees it."""

from bridge.core.devices import Device
from bridge.core.ids import DeviceId, RoomId, UserId
from bridge.core.vault import Vault
from bridge.matrix.errors import SignedOut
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

    async def save_tokens(self, device: Device) -> None:
        async with self._database.transaction() as tx:
            await tx.accounts.save_tokens(device)

    async def load_vault(self) -> Vault:
        async with self._database.transaction() as tx:
            return await tx.accounts.vault(self._user)

    async def save_vault(self, device: DeviceId, vault: Vault) -> None:
        """An account runs on for a moment after `!unlink`, and must not store its keys again."""
        async with self._database.transaction() as tx:
            if not await tx.accounts.holds(self._user, device):
                raise SignedOut(keeps_device=False)
            changes = vault.unsaved()
            await tx.accounts.change_vault(self._user, changes)
        vault.saved(changes)

    async def is_conversation(self, room: RoomId) -> bool:
        async with self._database.transaction() as tx:
            return await tx.rooms.is_conversation(self._user, room)
