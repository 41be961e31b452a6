"""What was said in conversations, and what became of it."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import cache

from pydantic import TypeAdapter
from sqlalchemy import Insert, Update, bindparam, delete, func, null, select, text, update

from bridge import metrics
from bridge.core.conversations import Waiting
from bridge.core.events import Call, Locked, Message
from bridge.core.ids import CardId, EventId, RoomKey, TurnId, UserId
from bridge.core.lanes import ConversationLane
from bridge.core.limits import MAX_MESSAGES_PER_TURN
from bridge.core.media import MessageExtras
from bridge.core.reasons import Reason
from bridge.core.rooms import Room
from bridge.core.turns import Cause
from bridge.store.queries import Queries, columns_for, insert_into
from bridge.store.queries.opt_outs import WAS_OPTED_OUT
from bridge.store.tables import UNSEEN, inbox, rooms

_EXTRAS = TypeAdapter(MessageExtras)
_OPEN = inbox.c.finished_at.is_(None)
IS_TALK = inbox.c.cause == Cause.MESSAGES
_IS_SPEECH = inbox.c.cause == Cause.SPEECH
_UNSETTLED = _OPEN | (inbox.c.outcome == Reason.UNREADABLE)
"""An unreadable message is left to the owner. If its key comes after all, it only gets its text."""
_LOCKED = inbox.c.text.is_(None) & _UNSETTLED
_WAITING = (
    select(*inbox.c["number", "event", "text", "sent_at", "turn", "extras", "cause", "card"])
    .add_columns(WAS_OPTED_OUT)
    .join_from(inbox, rooms)
    .where(inbox.c.room == bindparam("room"), _OPEN)
    .order_by(inbox.c.number)
    .limit(MAX_MESSAGES_PER_TURN + 1)
)
_CHANGE = update(inbox).where(inbox.c.number == bindparam("message"))
_IN_ROOM = update(inbox).where(inbox.c.room == bindparam("within"))
_LISTED = _IN_ROOM.where(inbox.c.event.in_(bindparam("events")))
_ALL_UNSETTLED = _IN_ROOM.where(text(UNSEEN), _UNSETTLED)
_ALL_UNSHOWN = _IN_ROOM.where(text(UNSEEN), ~inbox.c.was_shown)
_IF_UNSETTLED, _IF_OPEN, _IF_LOCKED = (_LISTED.where(each) for each in (_UNSETTLED, _OPEN, _LOCKED))
_IS_SAID = IS_TALK | _IS_SPEECH


@dataclass(frozen=True, slots=True)
class Fate:
    """What became of a message."""

    event: EventId
    sent_at: datetime
    outcome: Reason | None
    """None while it is open."""


@dataclass(frozen=True, slots=True)
class KeptMessage:
    number: int
    event: EventId
    sender: UserId
    sent_at: datetime
    cause: Cause
    outcome: Reason | None
    text: str | None = field(repr=False)
    extras: MessageExtras


class Inbox(Queries):
    async def add(self, *arrivals: tuple[RoomKey, Message]) -> None:
        """Queue visitors' messages; one that came locked, in the place that was kept for it."""
        rows = []
        for room, message in arrivals:
            self._wake(ConversationLane(room))
            rows.append(
                _row(room, message) | {"text": message.text, "extras": _dump(message.extras)}
            )
        await self._write(_add_or_unlock(self._is_sqlite), *rows)

    async def add_cause(
        self, room: RoomKey, said: Message, cause: Cause, card: CardId | None = None
    ) -> None:
        """Queue what is no visitor's talk, and still leads to a reply."""
        self._wake(ConversationLane(room))
        row = _row(room, said) | {"text": said.text, "extras": _dump(said.extras)}
        await self._add_if_new(inbox, **row, cause=cause, card=card)

    async def thread_of(self, room: RoomKey, turn: TurnId) -> EventId | None:
        taken = select(inbox.c.extras).where(inbox.c.room == room, inbox.c.turn == turn)
        return _load(await self._value(taken.order_by(inbox.c.number.desc()).limit(1))).thread

    async def add_locked(self, room: RoomKey, locked: Locked) -> None:
        self._wake(ConversationLane(room))
        await self._add_if_new(inbox, **_row(room, locked))

    async def dismiss_locked(self, room: RoomKey, event: EventId, now: datetime) -> None:
        """Give up the place of an event that, once read, was nothing to answer."""
        self._wake(ConversationLane(room))
        await self._finish(room, _IF_LOCKED, Reason.NOT_TALK, now, events=[event])

    async def remove_locked(self, room: RoomKey, event: EventId) -> None:
        """Its event is to be queued for another cause, if at all."""
        self._wake(ConversationLane(room))
        await self._run(delete(inbox).where(inbox.c.room == room, inbox.c.event == event, _LOCKED))

    async def add_finished(
        self,
        room: RoomKey,
        event: Message | Locked | Call,
        outcome: Reason | None,
        now: datetime,
        text: str | None = None,
    ) -> bool:
        """Record what needs no answer. False if it is a replay."""
        row = _row(room, event)
        if outcome is Reason.AUTOMATED:
            metrics.MESSAGES.labels(outcome).inc()
        return await self._add_if_new(inbox, **row, text=text, outcome=outcome, finished_at=now)

    async def settle(self, room: RoomKey, now: datetime) -> None:
        """The owner has written, which settles all that came before."""
        self._wake(ConversationLane(room))
        await self._finish(room, _ALL_UNSETTLED, Reason.OWNER_WROTE, now)
        await self._write(_ALL_UNSHOWN, {"within": room, "was_shown": True})

    async def withdraw(self, room: RoomKey, event: EventId, now: datetime) -> None:
        """Its sender has deleted it, so it needs no answer."""
        self._wake(ConversationLane(room))
        await self._finish(room, _IF_UNSETTLED, Reason.REDACTED, now, events=[event])

    async def last_asked(self, room: RoomKey) -> int | None:
        """The number of the newest message that a turn has taken."""
        asked = select(inbox.c.number).where(
            inbox.c.room == room, inbox.c.turn.is_not(None), _IS_SAID
        )
        return await self._value(asked.order_by(inbox.c.number.desc()).limit(1))

    async def mark_called_for_owner(self, message: int) -> None:
        """It then waits for the owner, even once it is answered."""
        await self._write(
            _CHANGE, {"message": message, "called_for_owner": True, "was_shown": False}
        )

    async def erase_words_of(self, owner: UserId) -> None:
        """In their own conversations; in another owner's they are a visitor."""
        theirs = inbox.c.room.in_(select(rooms.c.key).where(rooms.c.person == owner))
        own = update(inbox).where(theirs, inbox.c.sender == owner, IS_TALK)
        await self._run(own.values(text=None))

    async def waiting(self, room: RoomKey) -> list[Waiting]:
        """The oldest open messages.

        It reads one more than a turn can hold, so that even a full turn can be seen overtaken.
        """
        rows = await self._run(_WAITING, {"room": room})
        return [
            Waiting(number, event, text or "", sent_at, turn, _load(extras), *rest)
            for number, event, text, sent_at, turn, extras, *rest in rows
        ]

    async def assign(self, numbers: Iterable[int], turn: TurnId) -> None:
        await self._write(_CHANGE, *({"message": number, "turn": turn} for number in numbers))

    async def save_heard(self, heard: Waiting, original: Waiting) -> None:
        """Keep what a voice message has turned out to say, unless it was edited meanwhile."""
        which = inbox.c.number == heard.number
        if await self._value(select(inbox.c.text).where(which, _OPEN)) == original.text:
            await self._run(
                update(inbox).where(which).values(text=heard.text, extras=_dump(heard.extras))
            )

    async def finish(
        self, room: RoomKey, events: Sequence[EventId], outcome: Reason, now: datetime
    ) -> bool:
        """False if none of them was still open."""
        which = _IF_UNSETTLED if outcome is Reason.ANSWERED else _IF_OPEN
        return await self._finish(room, which, outcome, now, events=list(events))

    async def waiting_for(self, owner: UserId) -> dict[RoomKey, int]:
        """How many messages are open in each of an owner's conversations."""
        rows = await self._run(
            select(inbox.c.room, func.count())
            .join(rooms)
            .where(rooms.c.person == owner, _OPEN)
            .group_by(inbox.c.room)
        )
        return dict(rows)

    async def fates(self, room: Room, limit: int) -> list[Fate]:
        """Of the visitor's newest messages, oldest first. No text is read."""
        theirs = inbox.c.room == room.key, inbox.c.sender == room.visitor, _IS_SAID
        query = select(*columns_for(Fate, inbox)).where(*theirs).order_by(inbox.c.number.desc())
        return [Fate(*row) for row in reversed(await self._run(query.limit(limit)))]

    async def page(self, room: RoomKey, after: KeptMessage | None, limit: int) -> list[KeptMessage]:
        later = inbox.c.room == room, inbox.c.number > (after.number if after else 0)
        query = select(*columns_for(KeptMessage, inbox)).where(*later).order_by(inbox.c.number)
        return [
            KeptMessage(**row._asdict() | {"extras": _load(row.extras)})
            for row in await self._run(query.limit(limit))
        ]

    async def _finish(
        self, room: RoomKey, which: Update, outcome: Reason, now: datetime, **values: object
    ) -> bool:
        # With no owner, there is no digest to keep a text for.
        unkept = {"text": None, "extras": None} if outcome is Reason.NOT_ENROLLED else {}
        changes = {"outcome": outcome, "finished_at": now, **unkept}
        result = await self._run(which, {"within": room, **values, **changes})
        if result.rowcount:
            metrics.MESSAGES.labels(outcome).inc(result.rowcount)
        return result.rowcount > 0


@cache
def _add_or_unlock(is_sqlite: bool) -> Insert:
    insert = insert_into(inbox, is_sqlite)
    said = {"text": insert.excluded.text, "extras": insert.excluded.extras}
    return insert.on_conflict_do_update(
        index_elements=["room", "event"],
        set_=said | {"emptied_at": null()},
        where=_LOCKED,
    )


def _row(room: RoomKey, message: Message | Locked | Call) -> dict[str, object]:
    return {"room": room, "event": message.id, "sender": message.sender, "sent_at": message.sent_at}


def _dump(extras: MessageExtras) -> str | None:
    if extras == MessageExtras():
        return None
    # Through `json`, which unlike pydantic takes the lone surrogates that a stranger may send.
    return json.dumps(asdict(extras), ensure_ascii=False)


def _load(stored: str | None) -> MessageExtras:
    return _EXTRAS.validate_json(stored) if stored else MessageExtras()
