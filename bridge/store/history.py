"""Reading back what was said and what became of it: for the digest, the recap and `!why`."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import ColumnElement, func, select

from bridge.core.ids import RoomKey, TurnId, UserId
from bridge.core.reasons import Reason
from bridge.store.queries import Queries
from bridge.store.tables import inbox, rooms

_FROM_OWNER = inbox.c.sender == rooms.c.person
_NO_MESSAGE = (Reason.CALL, Reason.CALLED_FOR_OWNER, Reason.NOT_TALK)


@dataclass(frozen=True, slots=True)
class Entry:
    room: RoomKey
    from_owner: bool
    text: str | None = field(repr=False)
    sent_at: datetime
    outcome: Reason | None
    """None while a visitor's message is open, and for all of the owner's."""
    turn: TurnId | None


class History(Queries):
    async def since(self, owner: UserId, moment: datetime, limit: int) -> list[Entry]:
        """What is open or has ended since then, so a message from before an outage is included."""
        recent = inbox.c.finished_at.is_(None) | (inbox.c.finished_at > moment)
        return await self._newest(limit, rooms.c.person == owner, recent)

    async def last_from_visitor(self, keys: Collection[RoomKey]) -> Entry | None:
        is_message = inbox.c.outcome.is_(None) | inbox.c.outcome.not_in(_NO_MESSAGE)
        found = await self._newest(1, inbox.c.room.in_(keys), ~_FROM_OWNER, is_message)
        return next(iter(found), None)

    async def since_last_turn(self, room: RoomKey, limit: int) -> tuple[TurnId | None, list[Entry]]:
        """The last turn, and the settled messages that came after those it covered."""
        asked = select(inbox.c.number, inbox.c.turn).where(
            inbox.c.room == room, inbox.c.turn.is_not(None)
        )
        last = (await self._run(asked.order_by(inbox.c.number.desc()).limit(1))).first()
        later = inbox.c.number > (last.number if last else 0)
        settled = inbox.c.finished_at.is_not(None) & inbox.c.text.is_not(None)
        entries = await self._newest(limit, inbox.c.room == room, later, settled)
        return last.turn if last else None, entries

    async def calls_for_owner(self, owner: UserId, since: datetime) -> dict[RoomKey, int]:
        rows = await self._run(
            select(inbox.c.room, func.count())
            .join(rooms)
            .where(rooms.c.person == owner, inbox.c.outcome == Reason.CALLED_FOR_OWNER)
            .where(inbox.c.finished_at > since)
            .group_by(inbox.c.room)
        )
        return dict(rows)

    async def _newest(self, limit: int, *conditions: ColumnElement[bool]) -> list[Entry]:
        """The newest that match, oldest first."""
        columns = inbox.c["text", "sent_at", "outcome", "turn"]
        rows = await self._run(
            select(inbox.c.room, _FROM_OWNER, *columns)
            .join(rooms)
            .where(*conditions)
            .order_by(inbox.c.number.desc())
            .limit(limit)
        )
        return [Entry(*row) for row in rows][::-1]
