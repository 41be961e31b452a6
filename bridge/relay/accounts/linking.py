"""Making a link, and having its device signed. Any replica may be asked; one holds the account."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace

from bridge.core.devices import Device, LinkState, Trust, Verifying
from bridge.core.ids import UserId
from bridge.matrix.crypto.identity import Identity
from bridge.matrix.crypto.olm import Olm
from bridge.matrix.errors import MatrixError, Unreachable
from bridge.matrix.homeservers import Homeservers
from bridge.relay import notices
from bridge.relay.accounts import leases
from bridge.relay.accounts.running import Accounts
from bridge.store import Database, Transaction
from bridge.texts import Phrase, lines

_MOMENT_SECONDS = 5


@dataclass(frozen=True, slots=True)
class Links:
    database: Database
    homeservers: Homeservers
    accounts: Accounts

    async def link(self, device: Device) -> bool:
        """Take on a device that has just signed in. False if its owner has left or linked since.

        All that comes before the first sync is history, so they hear "linked" only after that.
        """
        owner = device.user
        async with self.database.transaction() as tx:
            await tx.locks.owner(owner)
            known = await tx.accounts.device_without_tokens(owner)
            is_wanted = await tx.owners.get(owner) and not (known and known.linked_at)
            if is_wanted:
                await tx.accounts.save_device(replace(device, linked_at=tx.now))
                await tx.accounts.save_grant(owner, None)
                await tx.accounts.request_verification(owner, Verifying.ANNOUNCE)
                await leases.claim(self.database, tx, owner)
        if is_wanted:
            await self.accounts.reconcile()
        elif not (known and known.id == device.id):  # Signing that out would end the link.
            await self.homeservers.of(device).sign_out(device)
        return bool(is_wanted)

    async def first_sync(self, owner: UserId) -> None:
        """Wait a moment for it, which is enough for most accounts."""
        if account := self.accounts.get(owner):
            with self.accounts.using(owner), suppress(TimeoutError, MatrixError):
                async with asyncio.timeout(_MOMENT_SECONDS):
                    await account.caught_up()

    async def identity(self, owner: UserId) -> Identity:
        """For signing the device with a recovery key, which changes none of its own state."""
        if account := self.accounts.get(owner):
            return account.connection.crypto.identity
        async with self.database.transaction() as tx:
            device, vault = await tx.accounts.device(owner), await tx.accounts.vault(owner)
            if device is None or await tx.accounts.trust(owner) is None:
                raise Unreachable("not signed in yet")
        client = self.homeservers.of(device).client_of(device)
        return Identity(client, Olm(device, vault), vault, flush=lambda: asyncio.sleep(0))

    async def verify(self, owner: UserId) -> None:
        """Do the step of a verification that the owner asked for, if their account runs here."""
        account = self.accounts.get(owner)
        if account is None:
            return
        with self.accounts.using(owner):
            await account.caught_up()
            async with self.database.transaction() as tx:
                await tx.locks.owner(owner)
                if await tx.accounts.link_state(owner) is not LinkState.LINKED:
                    return  # That was the account of an earlier link, which is about to stop.
                if news := await take_announcement(tx, owner):
                    await notices.tell(tx, owner, lines(*news))
                step = await tx.accounts.take_verification(owner)
            crypto, answer = account.connection.crypto, None
            try:
                if step is Verifying.ASK and crypto.trust is Trust.UNSIGNED:
                    await crypto.verification.request()
                elif step in (Verifying.MATCH, Verifying.MISMATCH):
                    is_match = step is Verifying.MATCH
                    answer = Phrase("verify.confirmed") if is_match else Phrase("verify.rejected")
                    if not await crypto.verification.answer(is_match=is_match):
                        answer = Phrase("verify.nothing_shown")
            except MatrixError as error:
                answer = Phrase("link.unreachable", cause=str(error))
        if answer:
            async with self.database.transaction() as tx:
                await notices.answer(tx, owner, None, answer)


async def take_announcement(tx: Transaction, owner: UserId) -> list[Phrase]:
    """What to tell an owner whose first sync is stored, unless they have been told."""
    if await tx.accounts.verification(owner) is not Verifying.ANNOUNCE:
        return []
    await tx.accounts.request_verification(owner, Verifying.ASK)
    if await tx.accounts.trust(owner) is Trust.UNSIGNED:
        return [Phrase("link.done"), Phrase("verify.asked"), Phrase("link.or_recovery_key")]
    return [Phrase("link.done")]
