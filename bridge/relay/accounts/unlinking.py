"""The end of a link, whether the owner, their homeserver or the operator ends it."""

from dataclasses import dataclass

import structlog

from bridge.core.ids import DeviceId, UserId
from bridge.core.reasons import Reason
from bridge.core.rooms import Role
from bridge.matrix.errors import Denied, MatrixError
from bridge.matrix.homeservers import Homeservers
from bridge.relay import notices
from bridge.relay.notices.cards import close_cards_in
from bridge.relay.turns.finish import finish_turns_in
from bridge.store import Database, Transaction
from bridge.texts import Phrase

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Unlinking:
    database: Database
    homeservers: Homeservers

    async def sign_out(self, owner: UserId) -> DeviceId | None:
        """Delete the owner's device on the homeserver, if they have one. `erase` must follow.

        Only an outage of our own homeserver is raised. A refusal may last, and another server may
        be gone for good; neither must keep a link alive. The result is then the device that stays.
        """
        async with self.database.transaction() as tx:
            device = await tx.accounts.device(owner)
            await tx.accounts.expect_sign_out(owner, is_expected=True)
        try:
            while device and not await self.homeservers.of(device).sign_out(device):
                async with self.database.transaction() as tx:
                    stored = await tx.accounts.device(owner)
                device = None if stored == device else stored  # Its account has newer tokens.
        except MatrixError as error:
            if device and (
                isinstance(error, Denied) or not self.homeservers.of(device).server.is_own
            ):
                log.warning("a device stays at its homeserver", account=owner, cause=str(error))
                return device.id
            async with self.database.transaction() as tx:
                await tx.accounts.expect_sign_out(owner, is_expected=False)
            raise
        return None

    async def erase(self, tx: Transaction, owner: UserId) -> None:
        """Its keys go, and what it had yet to answer is left to the owner."""
        await tx.locks.owner(owner)
        await tx.accounts.remove(owner)
        rooms = await tx.rooms.of(owner, Role.CONVERSATION)
        theirs = {room.key for room in rooms if room.is_linked}
        await finish_turns_in(tx, theirs & {*await tx.turns.open_rooms(owner)}, Reason.UNLINKED)
        for key in theirs & await tx.cards.open_rooms(owner):
            if room := await tx.rooms.get(key):
                await close_cards_in(tx, room, Reason.UNLINKED)
        await tx.tickets.revoke(owner)
        for key in await tx.upkeep.abandon_work(owner, tx.now):
            if room := await tx.rooms.get(key):
                await notices.report(tx, room, Reason.UNLINKED)

    async def signed_out(self, owner: UserId, device: DeviceId) -> None:
        """The homeserver no longer knows the device."""
        async with self.database.transaction() as tx:
            await tx.locks.owner(owner)
            stored = await tx.accounts.device(owner)
            if stored and stored.id == device:
                if not await tx.accounts.is_sign_out_expected(owner):
                    await notices.tell(tx, owner, Phrase("link.signed_out"))
                await self.erase(tx, owner)
