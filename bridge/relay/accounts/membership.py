"""Joining and leaving rooms, apart from the sync loop: over federation either can take minutes."""

from dataclasses import dataclass

import structlog

from bridge.core.ids import RoomKey
from bridge.core.rooms import Presence
from bridge.matrix.errors import Denied
from bridge.relay.accounts.running import Accounts
from bridge.relay.turns.plan import Retract
from bridge.relay.turns.previews import retract
from bridge.store import Database

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class MembershipWorker:
    database: Database
    accounts: Accounts

    async def step(self, key: RoomKey) -> None:
        async with self.database.transaction() as tx:
            room, unwanted = await tx.rooms.get(key), Retract(await tx.outbox.retracted(key))
        if room is None or room.presence not in (Presence.INVITED, Presence.LEAVING):
            return
        account = self.accounts.get(room.account)
        if account is None:
            return
        await account.caught_up()
        result = Presence.GONE
        try:
            if room.presence is Presence.INVITED:
                await account.join(room.id, room.visitor)
                result = Presence.JOINING
            else:
                await retract(self.database, account, room, unwanted)  # It cannot from outside.
                await account.leave(room.id)
        except Denied as error:
            log.warning("room refused us", room=key, wanted=room.presence, cause=str(error))
        async with self.database.transaction() as tx:
            await tx.locks.rooms(key)
            if await tx.rooms.get(key) == room:  # Else the sync has got there first.
                await tx.rooms.change(room, presence=result)
