"""Everything that the bridge says, stored whole before it is sent."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any
from uuid import uuid4

from sqlalchemy import ColumnElement, bindparam, delete, func, insert, select, update

from bridge.core.ids import CardId, EventId, RoomKey, TurnId, UserId
from bridge.core.lanes import NoticeLane
from bridge.core.rooms import Role
from bridge.store.executor import Statement
from bridge.store.queries import Queries
from bridge.store.tables import outbox, rooms

Content = Mapping[str, Any]
TO_REDACT = outbox.c.retracted_at.is_not(None) & func.length(outbox.c.event).is_not(None)
"""Without the function, SQLite would look for these in the index of all that was ever sent."""
_PREVIEW = "preview"
"""The version of a reply that shows it while it grows."""
_DELAY = "delay"
"""The transaction id of a notice that a reply is stuck is this, and then the turn's id."""
_OUTAGE = "outage"
"""Likewise for a notice that a turn's backend is not answering."""
_EXPORT = "export"
"""The transaction id of the file that `!export` gives begins so."""
_OPEN = outbox.c.finished_at.is_(None)
IS_UNSENT_EXPORT = _OPEN & outbox.c.part.startswith(_EXPORT)
_UNSENT = select(outbox).where(_OPEN).order_by(outbox.c.number)
_EVENT = select(outbox.c.event).where(outbox.c.part == bindparam("part"))
_ROOM = select(outbox.c.room).where(outbox.c.part == bindparam("part"))
_NEXT_PART = (
    _UNSENT.add_columns(_EVENT.correlate(None).scalar_subquery().label("preview"))
    .where(outbox.c.turn == bindparam("turn"))
    .limit(2)
)
_KNOWN_EVENTS = select(outbox.c.event).where(outbox.c.part.in_(bindparam("parts")))
_RETRACTED = select(*outbox.c["part", "event"]).where(outbox.c.room == bindparam("room"), TO_REDACT)
_ADD = insert(outbox)
_CHANGE = update(outbox).where(outbox.c.part == bindparam("which"))


@dataclass(frozen=True, slots=True)
class Outgoing:
    part: str
    """Its transaction id."""
    room: RoomKey | None
    content: Content = field(repr=False)
    created_at: datetime
    card: CardId | None = None
    replaces: EventId | None = None
    """The preview, of which this part is the last edit."""
    is_last: bool = False
    number: int = 0
    failures: int = 0
    is_held: bool = False
    """It is a notice that waits to be merged with others."""

    @property
    def is_first(self) -> bool:
        return self.part.endswith(".0")

    @property
    def stem(self) -> str:
        """What the parts of one notice or reply share."""
        return self.part.rpartition(".")[0]

    @property
    def is_export(self) -> bool:
        return self.part.startswith(_EXPORT)

    @property
    def filename(self) -> str | None:
        """None for text."""
        return self.content.get("filename")


@dataclass(frozen=True, slots=True)
class CardNotice:
    part: str
    event: EventId | None
    """None until it is sent."""
    offer: str | None = field(repr=False)
    """What 👍 on it sends: None for the companion's reply, else the owner's own text.

    It is empty where 👍 sends nothing: on a file, and on a text that the owner has discarded.
    """


class Outbox(Queries):
    async def add_reply(
        self,
        room: RoomKey,
        turn: TurnId,
        contents: Sequence[Content],
        now: datetime,
        version: str = "",
    ) -> None:
        """A second reply to one turn needs a `version`, for transaction ids of its own."""
        await self._add(turn + version, contents, room=room, turn=turn, created_at=now)

    async def add_preview(
        self, room: RoomKey, turn: TurnId, content: Content, now: datetime
    ) -> str:
        """Returns its transaction id."""
        await self.add_reply(room, turn, [content], now, _PREVIEW)
        return _preview_part(turn)

    async def add_preview_edit(
        self, room: RoomKey, turn: TurnId, number: int, now: datetime
    ) -> str:
        """Returns its transaction id. It is not worth sending again, so only that id is kept."""
        part = _preview_part(turn, number)
        row = {"part": part, "room": room, "turn": turn, "created_at": now, "finished_at": now}
        await self._write(_ADD, row)
        return part

    async def preview_of(self, turn: TurnId) -> EventId | None:
        return await self._value(_EVENT, {"part": _preview_part(turn)})

    async def retract_preview(self, turn: TurnId, now: datetime) -> None:
        """Have the preview and its edits redacted, even one whose event is not yet known."""
        if room := await self._value(_ROOM, {"part": _preview_part(turn)}):
            await self.withdraw(turn, now)
            parts = update(outbox).where(outbox.c.room == room, outbox.c.turn == turn)
            await self._run(parts.values(retracted_at=now))

    async def retracted(self, room: RoomKey) -> dict[str, EventId]:
        """The events to redact, by their parts."""
        return dict(await self._run(_RETRACTED, {"room": room}))

    async def remove(self, part: str) -> None:
        await self._run(delete(outbox).where(outbox.c.part == part))

    async def add_notice(
        self,
        person: UserId,
        contents: Sequence[Content],
        now: datetime,
        *,
        room: RoomKey | None = None,
        card: CardId | None = None,
        offer: str | None = None,
        delayed: TurnId | None = None,
    ) -> None:
        """`room` is the control room to prefer, or the chat that the notice is about.

        `delayed` is the turn whose delay it reports.
        """
        self._wake(NoticeLane(person))
        stem, about = _DELAY + delayed if delayed else uuid4().hex, {"card": card, "offer": offer}
        if not (delayed and await self._run(_EVENT, {"part": f"{stem}.0"})):
            await self._add(stem, contents, room=room, recipient=person, created_at=now, **about)

    async def add_export(
        self, person: UserId, file: Content, now: datetime, room: RoomKey | None
    ) -> None:
        self._wake(NoticeLane(person))
        await self._add(_EXPORT + uuid4().hex, [file], room=room, recipient=person, created_at=now)

    async def has_unsent_export(self, person: UserId) -> bool:
        unsent = select(outbox.c.part).where(outbox.c.recipient == person, IS_UNSENT_EXPORT)
        return bool(await self._run(unsent))

    async def add_outage_notice(
        self, person: UserId, contents: Sequence[Content], now: datetime, turn: TurnId
    ) -> None:
        self._wake(NoticeLane(person))
        await self._add(_OUTAGE + turn + uuid4().hex, contents, recipient=person, created_at=now)

    async def remove_outage_notices(self, person: UserId, turn: TurnId) -> bool:
        """False if none was unsent."""
        unsent = delete(outbox).where(_OPEN, outbox.c.recipient == person)
        return (
            await self._run(unsent.where(outbox.c.part.startswith(_OUTAGE + turn)))
        ).rowcount > 0

    async def hold_notice(
        self,
        person: UserId,
        contents: Sequence[Content],
        now: datetime,
        *,
        chat: RoomKey,
        kind: str,
        until: datetime,
    ) -> None:
        self._wake(NoticeLane(person))
        hold = {"held_kind": kind, "due_at": until}
        await self._add(uuid4().hex, contents, room=chat, recipient=person, created_at=now, **hold)

    async def held_until(self, person: UserId, chat: RoomKey) -> datetime | None:
        return await self._value(select(outbox.c.due_at).where(_held(person, chat)).limit(1))

    async def held_kinds(self, person: UserId, chat: RoomKey) -> dict[str, int]:
        kind = outbox.c.held_kind
        counts = select(kind, func.count()).where(_held(person, chat)).group_by(kind)
        return dict(await self._run(counts))

    async def held(self, person: UserId, chat: RoomKey, kind: str, limit: int) -> list[Outgoing]:
        of_kind = _UNSENT.where(_held(person, chat), outbox.c.held_kind == kind)
        return await self._found(of_kind.limit(limit))

    async def remove_held(self, person: UserId, chat: RoomKey) -> None:
        await self._run(delete(outbox).where(_held(person, chat)))

    async def remove_delay_notices(self, person: UserId, turn: TurnId | None = None) -> None:
        """The unsent one about this turn, or all of them."""
        about = outbox.c.part.startswith(_DELAY + (turn or ""))
        await self._run(delete(outbox).where(_OPEN, outbox.c.recipient == person, about))

    async def withdraw_card(self, card: CardId, now: datetime) -> None:
        unsent = update(outbox).where(outbox.c.card == card, _OPEN)
        await self._run(unsent.values(content=None, finished_at=now))

    async def postpone(self, person: UserId, notice: Outgoing, until: datetime) -> None:
        """With the rest of its parts, since the end of a draft must not be approved unseen."""
        parts = outbox.c.part.startswith(notice.stem)
        unsent = update(outbox).where(_OPEN, outbox.c.recipient == person, parts)
        await self._run(unsent.values(due_at=until))

    async def record_failure(self, part: Outgoing) -> None:
        await self._write(_CHANGE, {"which": part.part, "failures": part.failures + 1})

    async def is_unsent(self, part: str) -> bool:
        return bool(await self._run(_EVENT.where(_OPEN), {"part": part}))

    async def card_shown_by(self, event: EventId, person: UserId) -> CardId | None:
        shown = (outbox.c.event == event, outbox.c.card.is_not(None), outbox.c.recipient == person)
        return await self._value(select(outbox.c.card).where(*shown))

    async def notices_of(self, card: CardId) -> list[CardNotice]:
        query = select(*outbox.c["part", "event", "offer"]).where(outbox.c.card == card)
        return [CardNotice(*row) for row in await self._run(query)]

    async def discard_offer(self, card: CardId, text: str) -> None:
        for notice in await self.notices_of(card):
            if notice.offer == text:
                await self._write(_CHANGE, {"which": notice.part, "offer": ""})

    async def unsent_parts(self, turn: TurnId) -> list[Outgoing]:
        return await self._found(_UNSENT.where(outbox.c.turn == turn))

    async def next_part(self, turn: TurnId) -> Outgoing | None:
        rows = await self._run(_NEXT_PART, {"turn": turn, "part": _preview_part(turn)})
        if not rows:
            return None
        part = _outgoing(rows[0])
        replaces = rows[0].preview if part.is_first else None
        return replace(part, replaces=replaces, is_last=len(rows) == 1)

    async def known_events(self, parts: Sequence[str]) -> set[EventId]:
        """The events that these parts are on record as."""
        return set((await self._run(_KNOWN_EVENTS, {"parts": parts})).scalars()) if parts else set()

    async def unsent_notices(self, person: UserId, limit: int) -> list[Outgoing]:
        return await self._found(_UNSENT.where(outbox.c.recipient == person).limit(limit))

    async def loose_notices(self, person: UserId) -> list[Outgoing]:
        """The unsent ones that hang from no chat and no card, so that no erasure finds them."""
        its_chat = select(rooms).where(
            rooms.c.key == outbox.c.room, rooms.c.role == Role.CONVERSATION
        )
        is_loose = outbox.c.card.is_(None), ~its_chat.exists()
        return await self._found(_UNSENT.where(outbox.c.recipient == person, *is_loose))

    async def due_notice(self, person: UserId, now: datetime) -> Outgoing | None:
        is_due = outbox.c.due_at.is_(None) | (outbox.c.due_at <= now)
        due = await self._found(_UNSENT.where(outbox.c.recipient == person, is_due).limit(1))
        return due[0] if due else None

    async def next_due_at(self, person: UserId) -> datetime | None:
        soonest = select(func.min(outbox.c.due_at)).where(_OPEN, outbox.c.recipient == person)
        return await self._value(soonest)

    async def has_notice_since(self, person: UserId, moment: datetime) -> bool:
        newer = (outbox.c.recipient == person) & (outbox.c.created_at >= moment)
        return bool(await self._found(_UNSENT.where(newer).limit(1)))

    async def finish(self, part: str, event: EventId | None, now: datetime) -> bool:
        """Record what a part became, if anything. False if the store never knew it."""
        values = {"which": part, "event": event, "content": None, "finished_at": now}
        result = await self._run(_CHANGE, values)
        return result.rowcount > 0

    async def withdraw(self, turn: TurnId, now: datetime) -> None:
        await self._run(
            update(outbox).where(outbox.c.turn == turn, _OPEN).values(content=None, finished_at=now)
        )

    async def _add(self, stem: str, contents: Sequence[Content], **shared: object) -> None:
        rows = [
            {"part": f"{stem}.{index}", "content": json.dumps(content), **shared}
            for index, content in enumerate(contents)
        ]
        await self._write(_ADD, *rows)

    async def _found(self, query: Statement) -> list[Outgoing]:
        return [_outgoing(row) for row in await self._run(query)]


def _outgoing(row: Any) -> Outgoing:
    return Outgoing(
        row.part,
        row.room,
        json.loads(row.content),
        row.created_at,
        row.card,
        number=row.number,
        failures=row.failures,
        is_held=row.held_kind is not None,
    )


def _held(person: UserId, chat: RoomKey) -> ColumnElement[bool]:
    theirs = _OPEN & (outbox.c.recipient == person) & (outbox.c.room == chat)
    return theirs & outbox.c.held_kind.is_not(None)


def _preview_part(turn: TurnId, edit: int = 0) -> str:
    return f"{turn}{_PREVIEW}.{edit}"
