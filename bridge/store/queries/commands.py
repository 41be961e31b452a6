"""What people have said to the bot, waiting to be obeyed in order."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import bindparam, delete, exists, select, update

from bridge.core.events import Locked, Message
from bridge.core.ids import CardId, EventId, RoomKey, UserId
from bridge.core.lanes import CommandLane, SlowCommandLane
from bridge.core.rooms import Role
from bridge.store.executor import Statement
from bridge.store.queries import Queries
from bridge.store.tables import commands, rooms

_ON_BEHALF = "queued:"
"""It stands where an event's id would, which begins with `$`."""
_OPEN = commands.c.finished_at.is_(None)
_LOCKED = commands.c.text.is_(None) & _OPEN
_IS_ON_BEHALF = commands.c.event.startswith(_ON_BEHALF)
HOLDS_CHATS = _OPEN & ~commands.c.is_slow
_SAID = select(
    *commands.c["number", "room", "event", "sender", "text", "sent_at", "card", "about", "is_slow"]
)
_WAITING = _SAID.where(commands.c.sender == bindparam("sender"), _OPEN)
_NEXT = {
    is_slow: _WAITING.where(commands.c.is_slow == is_slow)
    .order_by(commands.c.text.is_(None), ~_IS_ON_BEHALF, commands.c.number)
    .limit(1)
    for is_slow in (False, True)
}
_ANY = select(
    exists().where(commands.c.sender == bindparam("sender"), HOLDS_CHATS)
    | exists().where(
        rooms.c.person == bindparam("sender"),
        rooms.c.role == Role.CONTROL,
        rooms.c.hold.is_not(None),
    )
)


@dataclass(frozen=True, slots=True)
class QueuedCommand:
    number: int
    room: RoomKey
    event: EventId
    sender: UserId
    text: str = field(repr=False)
    """Empty while its key is awaited."""
    sent_at: datetime
    card: CardId | None
    """The card that it replies or reacts to."""
    about: EventId | None
    """The message that it replies or reacts to."""
    is_slow: bool = False
    """It has moved to the lane of those that wait for a model."""

    @property
    def is_typed(self) -> bool:
        """False if the bot has queued it on the sender's behalf."""
        return not self.event.startswith(_ON_BEHALF)


class Commands(Queries):
    async def add(
        self, room: RoomKey, message: Message | Locked, card: CardId | None = None
    ) -> None:
        """One without its key is queued too, since it may be an `!off`."""
        self._wake(CommandLane(message.sender))
        await self._add_if_new(
            commands,
            room=room,
            event=message.id,
            sender=message.sender,
            text=message.text if isinstance(message, Message) else None,
            sent_at=message.sent_at,
            card=card,
            about=message.reply_to if isinstance(message, Message) else None,
        )

    async def add_after(
        self, said: QueuedCommand, texts: Sequence[str], *, is_slow: bool = False
    ) -> None:
        """Queue what a message stands for. It is dated alike, and goes before all said since."""
        self._wake(SlowCommandLane(said.sender) if is_slow else CommandLane(said.sender))
        for place, text in enumerate(texts):
            await self._add_if_new(
                commands,
                room=said.room,
                event=f"{_ON_BEHALF}{said.event}:{place}",
                sender=said.sender,
                text=text,
                sent_at=said.sent_at,
                is_slow=is_slow,
            )

    async def cancel_rest(self, said: QueuedCommand, now: datetime) -> list[str]:
        """End those that were queued together with this one, and behind it. Gives their texts."""
        if said.is_typed:
            return []
        together = commands.c.event.startswith(said.event.rpartition(":")[0] + ":", autoescape=True)
        behind = _WAITING.where(together, commands.c.number > said.number, ~commands.c.is_slow)
        rest = await self._found(behind.order_by(commands.c.number), said.sender)
        for each in rest:
            await self.finish(each, now)
        return [each.text for each in rest]

    async def is_first_since(self, said: QueuedCommand, moment: datetime) -> bool:
        """Whether its sender has said nothing else in that room after that moment."""
        between = select(commands.c.number).where(
            commands.c.room == said.room,
            commands.c.sent_at > moment,
            commands.c.number < said.number,
        )
        return not await self._run(between.limit(1))

    async def unlock(self, room: RoomKey, event: EventId, sender: UserId) -> bool:
        """Make way for a message whose key has come. False if it has been given up."""
        self._wake(CommandLane(sender))
        which = commands.c.room == room, commands.c.event == event
        return (await self._run(delete(commands).where(*which, _LOCKED))).rowcount > 0

    async def about(self, room: RoomKey, event: EventId) -> EventId | None:
        """The message that an earlier one replied to. An edit does not say."""
        which = commands.c.room == room, commands.c.event == event
        return await self._value(select(commands.c.about).where(*which))

    async def has_any(self, person: UserId) -> bool:
        """Whether one waits here, or may wait in a gap of their control room."""
        return bool(await self._value(_ANY, {"sender": person}))

    async def has_run_later(self, said: QueuedCommand, moment: datetime) -> bool:
        """Whether something that its sender said after that moment has been dealt with."""
        later = select(commands.c.number).where(
            commands.c.sender == said.sender,
            commands.c.finished_at > moment,
            commands.c.sent_at > moment,
        )
        return bool(await self._run(later.limit(1)))

    async def next(self, person: UserId, *, is_slow: bool = False) -> QueuedCommand | None:
        """Those that await their key come last."""
        return next(iter(await self._found(_NEXT[is_slow], person)), None)

    async def mark_slow(self, said: QueuedCommand) -> None:
        self._wake(SlowCommandLane(said.sender))
        await self._run(
            update(commands).where(commands.c.number == said.number).values(is_slow=True)
        )

    async def until(self, person: UserId, moment: datetime) -> list[QueuedCommand]:
        earlier = _WAITING.where(commands.c.sent_at <= moment).order_by(commands.c.number)
        return await self._found(earlier, person)

    async def finish(self, said: QueuedCommand, now: datetime) -> None:
        """The text is erased with it: it may hold a token that was meant for one use."""
        which = commands.c.room == said.room, commands.c.number == said.number
        if not said.text:  # One answer serves for all that cannot be read.
            which = commands.c.room == said.room, _LOCKED
        await self._run(update(commands).where(*which).values(text=None, finished_at=now))

    async def _found(self, query: Statement, person: UserId) -> list[QueuedCommand]:
        rows = await self._run(query, {"sender": person})
        return [QueuedCommand(**{**row._asdict(), "text": row.text or ""}) for row in rows]
