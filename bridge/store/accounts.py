"""The Matrix devices that the bridge holds, and their encryption state."""

from sqlalchemy import bindparam, delete, select, update

from bridge.core.devices import Device, Trust
from bridge.core.ids import UserId
from bridge.core.vault import Changes, Vault
from bridge.store.queries import Queries
from bridge.store.tables import accounts, vaults

_DEVICE = select(*accounts.c["user_id", "device_id", "access_token", "refresh_token", "linked_at"])


class Accounts(Queries):
    async def device(self, user: UserId) -> Device | None:
        row = (await self._run(_DEVICE.where(accounts.c.user_id == user))).first()
        return Device(*row) if row else None

    async def linked(self) -> list[UserId]:
        signed_in = accounts.c.linked_at.is_not(None) & accounts.c.access_token.is_not(None)
        return list((await self._run(select(accounts.c.user_id).where(signed_in))).scalars())

    async def save_device(self, device: Device) -> None:
        await self._put(
            accounts,
            user_id=device.user,
            device_id=device.id,
            access_token=device.access_token,
            refresh_token=device.refresh_token,
            linked_at=device.linked_at,
        )

    async def remove(self, user: UserId) -> None:
        """Its keys go with it."""
        await self._run(delete(accounts).where(accounts.c.user_id == user))

    async def cursor(self, user: UserId) -> str | None:
        query = select(accounts.c.sync_cursor).where(accounts.c.user_id == user)
        cursor: str | None = (await self._run(query)).scalar()
        return cursor

    async def trust(self, user: UserId) -> Trust | None:
        """None until the account has synced."""
        query = select(accounts.c.trust).where(accounts.c.user_id == user)
        trust: Trust | None = (await self._run(query)).scalar()
        return trust

    async def save_sync(self, user: UserId, cursor: str, trust: Trust) -> None:
        await self._run(
            update(accounts)
            .where(accounts.c.user_id == user)
            .values(sync_cursor=cursor, trust=trust)
        )

    async def vault(self, user: UserId) -> Vault:
        rows = await self._run(select(vaults).where(vaults.c.account == user))
        return Vault({row.name: row.record for row in rows})

    async def change_vault(self, user: UserId, changes: Changes) -> None:
        if kept := [(name, record) for name, record in changes.items() if record is not None]:
            insert = self._insert(vaults)
            await self._run(
                insert.on_conflict_do_update(
                    index_elements=vaults.primary_key, set_={"record": insert.excluded.record}
                ),
                [{"account": user, "name": name, "record": record} for name, record in kept],
            )
        if erased := [{"erased": name} for name, record in changes.items() if record is None]:
            named = (vaults.c.account == user) & (vaults.c.name == bindparam("erased"))
            await self._run(delete(vaults).where(named), erased)
