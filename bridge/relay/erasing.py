"""Erasing what the store holds of a chat, or of an owner.

It is unreadable as soon as the caller's transaction commits, and most often gone too. The owner's
erasure lane deletes the rest.
"""

from datetime import datetime, timedelta

from bridge.core.ids import UserId
from bridge.core.reasons import Reason
from bridge.core.rooms import Role
from bridge.relay import notices
from bridge.relay.turns.finish import finish_turns_in
from bridge.store import Database, Transaction
from bridge.texts import Phrase

BETWEEN_STEPS = timedelta(milliseconds=30)
"""On SQLite, another process gets its turn only while no step runs."""


async def erase_chats(
    tx: Transaction, owner: UserId, visitor: UserId, until: datetime
) -> list[Phrase]:
    """The caller holds the owner's lock. Gives what to tell them of the rest."""
    rooms = await tx.rooms.of(owner, Role.CONVERSATION, Role.IGNORED)
    theirs = [room for room in rooms if room.visitor == visitor]
    await finish_turns_in(tx, [room.key for room in theirs], Reason.WITHHELD)
    await tx.rooms.remove(*(room for room in theirs if room.role is Role.IGNORED))
    chats = [room for room in theirs if room.role is Role.CONVERSATION]
    await tx.cards.close_erased(owner, {room.key for room in chats}, tx.now)
    await tx.meetings.forget(owner, visitor)
    await tx.erasures.erase_chats(owner, chats, until)
    return [Phrase("erasure.goes_on")] if await tx.erasures.step(owner) else []


async def erase_owner(tx: Transaction, owner: UserId) -> list[Phrase]:
    """The caller holds the owner's lock. Gives what to tell them of the rest."""
    await finish_turns_in(tx, await tx.turns.open_rooms(owner), Reason.WITHHELD)
    await tx.cards.close_erased(owner, None, tx.now)
    await tx.owners.remove(owner)
    rooms = await tx.rooms.of(owner, Role.CONVERSATION, Role.UNDECIDED, Role.IGNORED)
    await tx.erasures.erase_owner(owner, rooms)
    if await tx.erasures.step(owner):
        return [Phrase("erasure.goes_on")]
    await tx.owners.forget_language(owner)
    return []


async def erase_more(database: Database, owner: UserId) -> datetime | None:
    """A step of the erasure lane."""
    async with database.transaction() as tx:
        await tx.locks.rooms(*await tx.erasures.next_rooms(owner))
        if not await tx.erasures.next_rooms(owner):
            return None
        if not await tx.erasures.step(owner):
            await notices.answer(tx, owner, None, Phrase("erasure.done"))
            if await tx.owners.get(owner) is None:
                await tx.owners.forget_language(owner)
    return database.clock() + BETWEEN_STEPS
