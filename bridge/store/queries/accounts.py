"""The Matrix devices that the bridge holds, and their encryption state."""

import json
from dataclasses import asdict
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, delete, select, update

from bridge.core.devices import Device, Grant, LinkState, Trust, Verifying
from bridge.core.ids import DeviceId, UserId
from bridge.core.lanes import GrantLane, VerificationLane
from bridge.core.vault import Changes, Vault
from bridge.store.queries import Queries
from bridge.store.queries.locks import Locks
from bridge.store.tables import accounts, leases, owners, vaults

_LINKED = accounts.c.linked_at.is_not(None)
_DEVICE_WITHOUT_TOKENS = select(
    accounts.c.user_id.label("user"),
    accounts.c.device_id.label("id"),
    *accounts.c["linked_at", "homeserver", "oauth_client", "is_impersonated"],
)
_DEVICE = _DEVICE_WITHOUT_TOKENS.add_columns(*accounts.c["access_token", "refresh_token"])
_BARRED = select(owners.c.id).where(owners.c.barred_at.is_not(None))
_ALL_LINKED = select(*accounts.c["user_id", "device_id"]).where(
    _LINKED, accounts.c.user_id.not_in(_BARRED)
)
_IS_USER = accounts.c.user_id == bindparam("user")
_IS_DEVICE = _IS_USER & (accounts.c.device_id == bindparam("device"))
_HELD_DEVICE = select(accounts.c.user_id).where(_IS_DEVICE)
_CHANGE_DEVICE = update(accounts).where(_IS_DEVICE)
_TRUST = select(accounts.c.trust).where(_IS_USER)
_ERASE = delete(vaults).where(
    vaults.c.account == bindparam("user"), vaults.c.name == bindparam("erased")
)


class Accounts(Queries):
    async def device(self, user: UserId) -> Device | None:
        row = (await self._run(_DEVICE.where(accounts.c.user_id == user))).first()
        return Device(**row._asdict()) if row else None

    async def device_without_tokens(self, user: UserId) -> Device | None:
        """It unseals nothing, so a damaged token cannot stop whoever reads it."""
        row = (await self._run(_DEVICE_WITHOUT_TOKENS.where(accounts.c.user_id == user))).first()
        return Device(**row._asdict()) if row else None

    async def linked(self) -> dict[UserId, DeviceId]:
        """The devices that should be running."""
        return dict(await self._run(_ALL_LINKED))

    async def barred_before(self, moment: datetime) -> list[UserId]:
        """Those with a device whom the operator stopped admitting before then."""
        barred = _BARRED.where(owners.c.barred_at < moment)
        query = select(accounts.c.user_id).where(accounts.c.user_id.in_(barred))
        return (await self._run(query)).scalars()

    async def is_linked(self, user: UserId) -> bool:
        query = select(accounts.c.user_id).where(accounts.c.user_id == user, _LINKED)
        return (await self._run(query)).first() is not None

    async def link_state(self, user: UserId) -> LinkState:
        if not await self.is_linked(user):
            return LinkState.NONE
        return LinkState.LINKED if await self.cursor(user) else LinkState.FIRST_SYNC

    async def expect_sign_out(self, user: UserId, *, is_expected: bool) -> None:
        await self._change(user, is_leaving=is_expected)

    async def is_sign_out_expected(self, user: UserId) -> bool:
        return bool(await self._read(user, "is_leaving"))

    async def request_verification(self, user: UserId, step: Verifying) -> None:
        self._wake(VerificationLane(user))
        await self._change(user, verification=step)

    async def verification(self, user: UserId) -> Verifying | None:
        return await self._read(user, "verification")

    async def take_verification(self, user: UserId) -> Verifying | None:
        if step := await self.verification(user):
            await self._change(user, verification=None)
        return step

    async def save_device(self, device: Device) -> None:
        await self._put(
            accounts,
            user_id=device.user,
            device_id=device.id,
            access_token=device.access_token,
            refresh_token=device.refresh_token,
            linked_at=device.linked_at,
            homeserver=device.homeserver,
            oauth_client=device.oauth_client,
            is_impersonated=device.is_impersonated,
        )

    async def grant(self, user: UserId) -> Grant | None:
        if not (stored := await self._read(user, "device_grant")):
            return None
        fields = json.loads(stored)
        times = {name: datetime.fromisoformat(fields[name]) for name in ("expires_at", "polled_at")}
        return Grant(**fields | times)

    async def save_grant(self, user: UserId, grant: Grant | None) -> None:
        """It belongs to the user's device, and goes with that."""
        self._wake(GrantLane(user))
        await self._change(user, device_grant=grant and json.dumps(asdict(grant), default=str))

    async def save_tokens(self, device: Device) -> None:
        tokens = {"access_token": device.access_token, "refresh_token": device.refresh_token}
        await self._run(_CHANGE_DEVICE, {"user": device.user, "device": device.id, **tokens})

    async def remove(self, user: UserId) -> None:
        """Its keys go with it."""
        await self._run(delete(accounts).where(accounts.c.user_id == user))
        await self._run(delete(leases).where(leases.c.account == user))

    async def cursor(self, user: UserId) -> str | None:
        return await self._read(user, "sync_cursor")

    async def trust(self, user: UserId) -> Trust | None:
        """None until the account has synced."""
        return await self._value(_TRUST, {"user": user})

    async def holds(self, user: UserId, device: DeviceId) -> bool:
        """False if the device has been unlinked, perhaps by another process. Else it stays."""
        await Locks(self._executor, self._wake).account(user)
        return bool(await self._run(_HELD_DEVICE, {"user": user, "device": device}))

    async def save_sync(self, device: Device, cursor: str, trust: Trust) -> bool:
        """False if the device has been unlinked."""
        values = {"user": device.user, "device": device.id, "sync_cursor": cursor, "trust": trust}
        return (await self._run(_CHANGE_DEVICE, values)).rowcount > 0

    async def vault(self, user: UserId) -> Vault:
        rows = await self._run(select(vaults).where(vaults.c.account == user))
        return Vault({row.name: row.record for row in rows})

    async def change_vault(self, user: UserId, changes: Changes) -> None:
        for name, record in changes.items():
            if record is None:
                await self._write(_ERASE, {"user": user, "erased": name})
            else:
                await self._put(vaults, account=user, name=name, record=record)

    async def _read(self, user: UserId, column: str) -> Any | None:
        return await self._value(select(accounts.c[column]).where(accounts.c.user_id == user))

    async def _change(self, user: UserId, **changes: object) -> None:
        await self._run(update(accounts).where(accounts.c.user_id == user).values(changes))
