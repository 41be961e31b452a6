"""The end of a link, whether the owner, their homeserver or the operator ends it."""

from dataclasses import dataclass

from bridge.core.clock import Clock
from bridge.core.ids import DeviceId, UserId
from bridge.core.reasons import Reason
from bridge.matrix.errors import MatrixError
from bridge.matrix.login import Login
from bridge.relay.notices.queue import Notices
from bridge.store import Database, Transaction
from bridge.texts import Phrase


@dataclass(frozen=True, slots=True)
class Unlinking:
    database: Database
    login: Login
    notices: Notices
    clock: Clock

    async def sign_out(self, owner: UserId) -> None:
        """Delete the owner's device on the homeserver, if they have one. `erase` must follow."""
        async with self.database.transaction() as tx:
            device = await tx.accounts.device(owner)
            await tx.accounts.expect_sign_out(owner, is_expected=True)
        try:
            while device and not await self.login.sign_out(device):
                async with self.database.transaction() as tx:
                    stored = await tx.accounts.device(owner)
                device = None if stored == device else stored  # Its account has newer tokens.
        except MatrixError:
            async with self.database.transaction() as tx:
                await tx.accounts.expect_sign_out(owner, is_expected=False)
            raise

    async def erase(self, tx: Transaction, owner: UserId) -> None:
        """Its keys go, and what it had yet to answer is left to the owner."""
        await tx.accounts.remove(owner)
        await tx.tickets.revoke(owner)
        for key in await tx.upkeep.abandon_work(owner, self.clock()):
            if room := await tx.rooms.get(key):
                await self.notices.report(tx, room, Reason.UNLINKED)

    async def signed_out(self, owner: UserId, device: DeviceId) -> None:
        """The homeserver no longer knows the device."""
        async with self.database.transaction() as tx:
            stored = await tx.accounts.device(owner)
            if stored and stored.id == device:
                if not await tx.accounts.is_sign_out_expected(owner):
                    await self.notices.tell(tx, owner, Phrase("link.signed_out"))
                await self.erase(tx, owner)
