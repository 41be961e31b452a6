"""Opening a control room for someone who has none, once.

Matrix has no transaction id for a new room, and a homeserver that cannot deliver an invitation
makes the room and then reports a failure. So the room is made empty, and recorded, and only then
does its membership lane invite the person.
"""

from bridge.core.ids import RoomId, UserId
from bridge.core.limits import DAY
from bridge.core.rooms import Presence, Role
from bridge.matrix.account import Account
from bridge.relay import notices
from bridge.store import Database

_BEGUN = "opening a room"


async def open_control_room(database: Database, bot: Account, person: UserId) -> None:
    async with database.transaction() as tx:
        is_first_try = await notices.is_news(tx, person, _BEGUN, per=7 * DAY)
    unrecorded = None if is_first_try else await _unrecorded_room(database, bot)
    made = unrecorded or await bot.open_private_room()
    async with database.transaction() as tx:
        room = await tx.rooms.add(bot.user, made, person, Role.CONTROL, Presence.INVITING, tx.now)
        if room.person == person:  # Else another's lane found it first, and this one starts over.
            await tx.rooms.change(room, awaits_person=True)
            await tx.told.forget(person, _BEGUN)


async def _unrecorded_room(database: Database, bot: Account) -> RoomId | None:
    """One that was made just before a crash, or whose answer was lost."""
    joined = await bot.joined_rooms()
    async with database.transaction() as tx:
        known = await tx.rooms.by_id(bot.user, joined)
    for room in (each for each in joined if each not in known):
        roster = await bot.rosters.get(room)
        is_unused = roster.members | roster.former == {bot.user}
        if is_unused and roster.is_closed and roster.is_encrypted:
            return room
    return None
