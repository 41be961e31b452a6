"""Putting words for one person into the outbox. They only ever go to a control room."""

import asyncio
from datetime import timedelta

from bridge.core.clock import Clock
from bridge.core.ids import RoomKey, TurnId, UserId, link_to
from bridge.core.limits import DAY
from bridge.core.reasons import Reason
from bridge.core.rooms import Room
from bridge.matrix.render import render_notice, render_reply
from bridge.store import Transaction
from bridge.texts import Link, Phrase

_LONGEST_QUOTATION = 8000

LEFT = "left:"
"""The prefix of the topics under which an owner hears that messages were left to them."""


class Notices:
    def __init__(self, default_language: str, clock: Clock) -> None:
        self._default_language = default_language
        self._clock = clock

    async def language(self, tx: Transaction, person: UserId | None) -> str:
        return (person and await tx.owners.language(person)) or self._default_language

    async def answer(
        self,
        tx: Transaction,
        person: UserId,
        room: RoomKey | None,
        phrase: Phrase,
        language: str = "",
    ) -> None:
        """Answer what a person just said, in that room if it is theirs alone."""
        language = language or await self.language(tx, person)
        parts = render_notice(phrase.plain(language), phrase.html(language), "m.notice")
        await tx.outbox.add_notice(person, parts, self._clock(), room=room)

    async def tell(
        self,
        tx: Transaction,
        person: UserId,
        phrase: Phrase,
        draft: TurnId | None = None,
        offer: str | None = None,
        chat: RoomKey | None = None,
    ) -> None:
        """News for a person. It is an `m.text`, so that their client notifies them.

        News that quotes a `chat` is erased with it, if it is still unsent by then.
        """
        language = await self.language(tx, person)
        parts = render_notice(phrase.plain(language), phrase.html(language), "m.text")
        await tx.outbox.add_notice(
            person, parts, self._clock(), room=chat, draft=draft, offer=offer
        )

    async def tell_once(
        self, tx: Transaction, person: UserId, topic: str, phrase: Phrase, per: timedelta = DAY
    ) -> None:
        if await self.is_news(tx, person, topic, per):
            await self.tell(tx, person, phrase)

    async def quote(
        self, tx: Transaction, person: UserId, heading: Phrase, text: str, chat: RoomKey
    ) -> None:
        """Pass on a companion's own words, which may be Markdown and may be long."""
        label = heading.plain(await self.language(tx, person))
        parts = await asyncio.to_thread(render_reply, text[:_LONGEST_QUOTATION], label)
        await tx.outbox.add_notice(person, parts, self._clock(), room=chat)

    async def report(
        self, tx: Transaction, room: Room, reason: Reason, occasion: str = "", per: timedelta = DAY
    ) -> None:
        """Tell an owner why messages are left to them: once a day, or once for each occasion."""
        phrase = Phrase(f"left.{reason}", who=visitor_link(room))
        await self.tell_once(tx, room.person, f"{LEFT}{room.key}:{reason}:{occasion}", phrase, per)

    async def is_news(
        self, tx: Transaction, person: UserId, topic: str, per: timedelta = DAY
    ) -> bool:
        now = self._clock()
        return await tx.told.is_news(person, topic, now, until=now + per)


def visitor_link(room: Room) -> Link:
    """The visitor, leading to the chat. The id is always shown, since anyone can take any name."""
    assert room.visitor, "only a conversation has a visitor"
    name = f"{room.visitor_name} ({room.visitor})" if room.visitor_name else room.visitor
    return Link(name, link_to(room.id))


def room_link(room: Room) -> Link:
    return Link(room.id, link_to(room.id))
