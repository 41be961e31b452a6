"""Putting words for one person into the outbox. They only ever go to a control room."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from bridge.core.clock import Clock
from bridge.core.ids import RoomKey, UserId, link_to
from bridge.core.limits import DAY
from bridge.core.reasons import Reason
from bridge.core.rooms import Room, Roster
from bridge.matrix.render import render_reply
from bridge.store import Transaction
from bridge.texts import Link, Phrase

_LONGEST_QUOTATION = 8000

LEFT = "left:"
"""The prefix of the topics under which an owner hears that messages were left to them."""


class Notices:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock

    async def answer(self, tx: Transaction, person: UserId, room: RoomKey, phrase: Phrase) -> None:
        """Answer what a person just said, in that room if it is theirs alone."""
        await tx.outbox.add_notice(person, room, [_content(phrase, "m.notice")], self._clock())

    async def tell(self, tx: Transaction, person: UserId, phrase: Phrase) -> None:
        """News for a person. It is an `m.text`, so that their client notifies them."""
        await self._queue(tx, person, [_content(phrase, "m.text")])

    async def tell_once(
        self, tx: Transaction, person: UserId, topic: str, phrase: Phrase, per: timedelta = DAY
    ) -> None:
        if await self.is_news(tx, person, topic, per):
            await self.tell(tx, person, phrase)

    async def quote(self, tx: Transaction, person: UserId, heading: Phrase, text: str) -> None:
        """Pass on a companion's own words, which may be Markdown and may be long."""
        parts = await asyncio.to_thread(render_reply, text[:_LONGEST_QUOTATION], heading.plain())
        await self._queue(tx, person, parts)

    async def report(
        self, tx: Transaction, room: Room, who: Link, reason: Reason, occasion: str = ""
    ) -> None:
        """Tell an owner why messages are left to them: once a day, or once for each occasion."""
        topic = f"{LEFT}{room.key}:{reason}:{occasion}"
        await self.tell_once(tx, room.person, topic, Phrase(f"left.{reason}", who=who))

    async def is_news(
        self, tx: Transaction, person: UserId, topic: str, per: timedelta = DAY
    ) -> bool:
        now = self._clock()
        return await tx.told.is_news(person, topic, now, until=now + per)

    async def _queue(
        self, tx: Transaction, person: UserId, contents: Sequence[dict[str, Any]]
    ) -> None:
        await tx.outbox.add_notice(person, None, contents, self._clock())


def visitor_link(room: Room, roster: Roster | None = None) -> Link:
    """The visitor, leading to the chat. The id is always shown, since anyone can take any name."""
    assert room.visitor, "only a conversation has a visitor"
    name = roster.names.get(room.visitor) if roster else None
    return Link(f"{name} ({room.visitor})" if name else room.visitor, link_to(room.id))


def room_link(room: Room) -> Link:
    return Link(room.id, link_to(room.id))


def _content(phrase: Phrase, msgtype: str) -> dict[str, Any]:
    return {
        "msgtype": msgtype,
        "body": phrase.plain(),
        "format": "org.matrix.custom.html",
        "formatted_body": phrase.html(),
        "m.mentions": {},
    }
