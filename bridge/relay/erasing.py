"""Erasing what the store holds of a chat, or of an owner. The caller holds the owner's lock."""

from datetime import datetime

from bridge.core.ids import UserId
from bridge.core.reasons import Reason
from bridge.core.rooms import Role
from bridge.relay.turns.finish import finish_turns_in
from bridge.store import Transaction


async def erase_chats(tx: Transaction, owner: UserId, visitor: UserId, until: datetime) -> None:
    rooms = await tx.rooms.of(owner, Role.CONVERSATION)
    theirs = [room.key for room in rooms if room.visitor == visitor]
    await finish_turns_in(tx, theirs, Reason.WITHHELD)
    await tx.upkeep.erase_conversations(owner, until, visitor)


async def erase_owner(tx: Transaction, owner: UserId) -> None:
    await finish_turns_in(tx, await tx.turns.open_rooms(owner), Reason.WITHHELD)
    await tx.owners.remove(owner)
    await tx.upkeep.erase_owner(owner)
