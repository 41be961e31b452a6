"""Erasing chats of any size without holding up anybody else.

All that is stored of a chat hangs from its room's key. So the room gets a new key at once, which
leaves nothing readable. The old row is emptied in steps, and is the record of what is left to do.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import datetime

from sqlalchemy import (
    ColumnElement,
    Select,
    Table,
    Text,
    bindparam,
    cast,
    delete,
    insert,
    select,
    update,
)

from bridge.core.ids import RoomKey, UserId
from bridge.core.lanes import ConversationLane, ErasureLane, MembershipLane
from bridge.core.rooms import UNSETTLED, Presence, Role, Room
from bridge.store.queries import Queries
from bridge.store.queries.turns import NO_ROOM
from bridge.store.tables import (
    cards,
    commands,
    inbox,
    outbox,
    pairings,
    rooms,
    told,
    tool_calls,
    turns,
)

ROWS_PER_STEP = 1000
_ROOMS_PER_STEP = 50

_SET_ASIDE = (
    update(rooms)
    .where(rooms.c.key == bindparam("room"))
    .values(account="", id=cast(rooms.c.key, Text), role=Role.ERASED, presence=Presence.GONE)
    .values(visitor=None, visitor_name=None, checkpoint=None, unread_since=None)
)


class Erasures(Queries):
    async def erase_chats(self, owner: UserId, chats: Sequence[Room], until: datetime) -> None:
        """The rooms keep their roles, and messages after `until` stay to be answered."""
        renewed = [replace(room, erased_until=until) for room in chats]
        moved = await self._set_aside(owner, chats, renewed)
        is_later = inbox.c.finished_at.is_(None) & (inbox.c.sent_at > until)
        await self._carry_over(inbox, is_later, owner, moved)

    async def erase_owner(self, owner: UserId, known: Sequence[Room]) -> None:
        """`known` is all their rooms but those that are, or were, control rooms."""
        # Their invitation was their consent, and their rules for these people are gone.
        leaving = [
            replace(
                room,
                presence=room.presence if room.presence is Presence.GONE else Presence.LEAVING,
                pause=None,
                owner_wrote_at=None,
                resumed_at=None,
            )
            for room in known
            if not room.is_linked
        ]
        await self._set_aside(owner, known, leaving)
        # Those about a chat go with its steps. The rest are few.
        about_a_chat = outbox.c.card.is_not(None) | outbox.c.room.in_(_erased(owner)).is_(True)
        await self._run(delete(outbox).where(outbox.c.recipient == owner, ~about_a_chat))
        await self._run(delete(told).where(told.c.person == owner))

    async def erase_commands(self, owner: UserId, visitor: UserId) -> None:
        """Those that a visitor gave in this owner's chats, which an erased chat would still run."""
        chats = select(rooms.c.key).where(rooms.c.person == owner, rooms.c.visitor == visitor)
        given = commands.c.sender == visitor, commands.c.room.in_(chats)
        await self._run(delete(commands).where(*given))

    async def erase_dealings(self, person: UserId) -> None:
        """What passed between the bot and someone who is no owner, as when they asked to pair."""
        has_run = commands.c.sender == person, commands.c.finished_at.is_not(None)
        await self._run(delete(commands).where(*has_run))
        await self._run(delete(outbox).where(outbox.c.recipient == person))
        await self._run(delete(told).where(told.c.person == person))

    async def unname_turns(self, owner: UserId, visitor: UserId, until: datetime) -> bool:
        """They still count against the owner's limit. True if more may be left."""
        theirs = turns.c.owner == owner, turns.c.visitor == visitor, turns.c.started_at <= until
        some = turns.c.id.in_(select(turns.c.id).where(*theirs).limit(ROWS_PER_STEP))
        changed = await self._run(update(turns).where(some).values(visitor=""))
        return changed.rowcount == ROWS_PER_STEP

    async def step(self, owner: UserId) -> bool:
        """True if more is left."""
        keys = await self.next_rooms(owner)
        theirs = select(cards.c.id).where(cards.c.owner == owner, cards.c.room.in_(keys))
        left = ROWS_PER_STEP
        for table, which in (
            (inbox, inbox.c.room.in_(keys)),
            (outbox, outbox.c.room.in_(keys)),
            (outbox, outbox.c.card.in_(theirs)),
            (tool_calls, tool_calls.c.room.in_(keys)),
            (commands, commands.c.room.in_(keys)),
            (turns, turns.c.room.in_(keys)),
        ):
            (key,) = table.primary_key
            emptied = update(turns).values(reply=None, own_text=None, room=NO_ROOM)
            change = emptied if table is turns else delete(table)
            some = key.in_(select(key).where(which).limit(left))
            if not (left := left - (await self._run(change.where(some))).rowcount):
                return True
        await self._run(delete(rooms).where(rooms.c.key.in_(keys)))
        return bool(await self.next_rooms(owner))

    async def next_rooms(self, owner: UserId) -> list[RoomKey]:
        some = _erased(owner).order_by(rooms.c.key).limit(_ROOMS_PER_STEP)
        return (await self._run(some)).scalars()

    async def _set_aside(
        self, owner: UserId, old: Sequence[Room], renewed: Sequence[Room]
    ) -> dict[RoomKey, RoomKey]:
        """Gives each renewed room's new key, by its old one."""
        await self._write(_SET_ASIDE, *({"room": room.key} for room in old))
        blank = (asdict(replace(room, visitor_name=None, hold=None)) for room in renewed)
        await self._write(insert(rooms), *({k: row[k] for k in row if k != "key"} for row in blank))
        found = select(*rooms.c["account", "id", "key"]).where(rooms.c.person == owner)
        keys = {(row.account, row.id): row.key for row in await self._run(found)}
        moved = {room.key: keys[room.account, room.id] for room in renewed}
        await self._carry_over(commands, commands.c.finished_at.is_(None), owner, moved)
        await self._carry_over(outbox, outbox.c.retracted_at.is_not(None), owner, moved)

        # An unsent notice may quote them, and must not wait for its step.
        erased = _erased(owner)
        theirs = select(cards.c.id).where(cards.c.owner == owner, cards.c.room.in_(erased))
        is_unsent = (outbox.c.recipient == owner) & outbox.c.finished_at.is_(None)
        is_about_them = outbox.c.room.in_(erased) | outbox.c.card.in_(theirs)
        await self._run(delete(outbox).where(is_unsent, is_about_them))
        await self._run(delete(pairings).where(pairings.c.room.in_(erased)))

        self._wake(ErasureLane(owner))
        for room in renewed:
            self._wake(ConversationLane(moved[room.key]))
            if room.presence in UNSETTLED:
                self._wake(MembershipLane(moved[room.key]))
        return moved

    async def _carry_over(
        self, table: Table, which: ColumnElement[bool], owner: UserId, moved: dict[RoomKey, RoomKey]
    ) -> None:
        where = select(table.c.room).where(which, table.c.room.in_(_erased(owner))).distinct()
        for old in moved.keys() & (await self._run(where)).scalars():
            await self._run(update(table).where(which, table.c.room == old).values(room=moved[old]))


def _erased(owner: UserId) -> Select[tuple[RoomKey]]:
    return select(rooms.c.key).where(rooms.c.person == owner, rooms.c.role == Role.ERASED)
