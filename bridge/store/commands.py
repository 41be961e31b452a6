"""What people have said to the bot, waiting to be obeyed in order."""

from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import bindparam, select, update

from bridge.core.events import Message
from bridge.core.ids import EventId, RoomKey, TurnId, UserId
from bridge.core.work import Obey
from bridge.store.queries import Queries
from bridge.store.tables import commands

_NEXT = (
    select(*commands.c["number", "room", "event", "sender", "text", "sent_at", "draft", "about"])
    .where(commands.c.sender == bindparam("sender"), commands.c.finished_at.is_(None))
    .order_by(commands.c.number)
    .limit(1)
)


@dataclass(frozen=True, slots=True)
class Said:
    number: int
    room: RoomKey
    event: EventId
    sender: UserId
    text: str = field(repr=False)
    sent_at: datetime
    draft: TurnId | None
    """The draft that it replies or reacts to."""
    about: EventId | None
    """The message that it replies or reacts to."""


class Commands(Queries):
    async def add(self, room: RoomKey, message: Message, draft: TurnId | None = None) -> None:
        self._wake(Obey(message.sender))
        await self._add_if_new(
            commands,
            room=room,
            event=message.id,
            sender=message.sender,
            text=message.text,
            sent_at=message.sent_at,
            draft=draft,
            about=message.reply_to,
        )

    async def next(self, person: UserId) -> Said | None:
        row = (await self._run(_NEXT, {"sender": person})).first()
        return Said(*row) if row else None

    async def finish(self, said: Said, now: datetime) -> None:
        """The text is erased with it: it may hold a token that was meant for one use."""
        await self._run(
            update(commands)
            .where(commands.c.number == said.number)
            .values(text=None, finished_at=now)
        )
