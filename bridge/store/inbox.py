"""What was said in conversations, and what became of it."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, func, select, update

from bridge.core.conversations import Waiting
from bridge.core.events import Edit, Message
from bridge.core.ids import EventId, RoomKey, TurnId, UserId
from bridge.core.limits import MAX_MESSAGES_PER_TURN
from bridge.core.reasons import Reason
from bridge.core.work import Converse
from bridge.store.queries import Queries
from bridge.store.tables import inbox, rooms

_OPEN = inbox.c.finished_at.is_(None)


class Inbox(Queries):
    async def add(self, room: RoomKey, message: Message) -> None:
        self._wake(Converse(room))
        await self._add_if_new(
            inbox,
            room=room,
            event=message.id,
            sender=message.sender,
            text=message.text,
            sent_at=message.sent_at,
        )

    async def add_owners(self, room: RoomKey, message: Message, now: datetime) -> bool:
        """Record that the owner wrote, which settles all before it. False if it is a replay."""
        is_new = await self._add_if_new(
            inbox,
            room=room,
            event=message.id,
            sender=message.sender,
            sent_at=message.sent_at,
            finished_at=now,
        )
        if is_new:
            await self._finish(room, _OPEN, Reason.OWNER_WROTE, now)
        return is_new

    async def edit(self, room: RoomKey, edit: Edit) -> None:
        own = (inbox.c.event == edit.target, inbox.c.sender == edit.message.sender)
        await self._run(
            update(inbox).where(inbox.c.room == room, *own, _OPEN).values(text=edit.message.text)
        )

    async def redact(self, room: RoomKey, event: EventId, now: datetime) -> None:
        target = inbox.c.event == event
        await self._finish(room, target & _OPEN, Reason.REDACTED, now)
        await self._run(update(inbox).where(inbox.c.room == room, target).values(text=None))

    async def waiting(self, room: RoomKey) -> list[Waiting]:
        """The oldest open messages: those of the open turn, if there is one, come first."""
        rows = await self._run(
            select(*inbox.c["number", "event", "text", "sent_at", "turn"])
            .where(inbox.c.room == room, _OPEN)
            .order_by(inbox.c.number)
            .limit(MAX_MESSAGES_PER_TURN)
        )
        return [Waiting(*row) for row in rows]

    async def assign(self, messages: Sequence[Waiting], turn: TurnId) -> None:
        numbers = [message.number for message in messages]
        await self._run(update(inbox).where(inbox.c.number.in_(numbers)).values(turn=turn))

    async def finish(
        self, room: RoomKey, events: Sequence[EventId], outcome: Reason, now: datetime
    ) -> None:
        await self._finish(room, inbox.c.event.in_(events) & _OPEN, outcome, now)

    async def waiting_for(self, owner: UserId) -> dict[RoomKey, int]:
        """How many messages are open in each of an owner's conversations."""
        rows = await self._run(
            select(inbox.c.room, func.count())
            .join(rooms)
            .where(rooms.c.person == owner, _OPEN)
            .group_by(inbox.c.room)
        )
        return {room: count for room, count in rows}  # noqa: C416 (a Result is no mapping)

    async def _finish(
        self, room: RoomKey, which: ColumnElement[bool], outcome: Reason, now: datetime
    ) -> None:
        self._wake(Converse(room))
        await self._run(
            update(inbox)
            .where(inbox.c.room == room, which)
            .values(outcome=outcome, finished_at=now)
        )
