"""Gathering what the store holds of an owner's, for their own eyes.

It is read in many short transactions, so that it holds up nobody.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import partial
from typing import TypeVar

from pydantic import TypeAdapter

from bridge.core.audience import Audience
from bridge.core.cards import Card
from bridge.core.conversations import Owner
from bridge.core.notes import Note
from bridge.core.rooms import Room
from bridge.core.rules import Rules
from bridge.core.tokens import REMOVED, SHORTEST_KNOWN_KEY
from bridge.core.turns import Turn
from bridge.core.wire import Json
from bridge.relay.notes.packs import read_texts
from bridge.store import Database, Transaction
from bridge.store.queries.inbox import KeptMessage
from bridge.store.queries.transcripts import KeptCall

MOST_BYTES = 10_000_000
_ROWS_PER_READ = 50
_DEEPEST_INDENT = 4
_RULES, _AUDIENCE = TypeAdapter(Rules), TypeAdapter(Audience)
Row = TypeVar("Row")


class _Full(Exception):
    """The file has no room for this."""


@dataclass(slots=True)
class Export:
    database: Database
    owner: Owner
    left_out: list[str] = field(default_factory=list)
    """What did not fit. One visitor's flood must not keep an owner from the rest."""
    _bytes_left: int = field(default_factory=lambda: MOST_BYTES)

    async def of_all(self, chats: Sequence[Room]) -> Json:
        """Documents come last, since their owner has the originals."""
        owner, visitors = self.owner, {room.key: room.visitor for room in chats}
        async with self.database.transaction() as tx:
            notes, settings = await tx.notes.of(owner.id), await _settings(tx, owner)
            meetings = [asdict(each) for each in await tx.meetings.of(owner.id, tx.now)]
            opted_out = await tx.opt_outs.visitors_of(owner.id)
        listed = {note: _note(note) for note in notes}
        found = {"settings": settings, "meetings": meetings, "opted_out": opted_out}
        self._bytes_left -= _size([found, *listed.values()])
        await self._add_texts({note: it for note, it in listed.items() if not note.is_document})
        cards = await self._if_it_fits(
            "cards",
            self._rows(
                lambda tx, last: tx.cards.page(owner.id, last, _ROWS_PER_READ),
                lambda card: _card(card) | {"visitor": visitors.get(card.room)},
            ),
        )
        found |= await self.of_chats(chats)
        await self._add_texts({note: it for note, it in listed.items() if note.is_document})
        return found | {"cards": cards, "notes": list(listed.values())}

    async def of_chats(self, chats: Sequence[Room]) -> Json:
        found = [await self._if_it_fits(f"chat with {it.visitor}", self._chat(it)) for it in chats]
        return {"chats": list(filter(None, found))}

    def encoded(self, found: Json, now: datetime) -> bytes:
        """For another thread. A note may be older than the day on which its words became a key."""
        text = as_json({"owner": self.owner.id, "at": now, "left_out": self.left_out} | found)
        for secret in self.owner.secrets:
            if len(known := secret.removeprefix("https://")) >= SHORTEST_KNOWN_KEY:
                text = text.replace(as_json(known)[1:-1], REMOVED)
        return text.encode(errors="replace")

    async def _add_texts(self, listed: dict[Note, Json]) -> None:
        for note, entry in listed.items():
            entry["text"] = await self._if_it_fits(f"note {note.number}", self._text(note))

    async def _text(self, note: Note) -> str:
        if note.length > self._bytes_left:
            raise _Full
        [text] = await read_texts(self.database, [note])
        self._spend(await asyncio.to_thread(_size, text))
        return text

    async def _chat(self, room: Room) -> Json:
        chat: Json = {"room": room.id, "visitor": room.visitor, "name": room.visitor_name}
        self._spend(_size(chat))
        key, rows = room.key, _ROWS_PER_READ
        return chat | {
            "messages": await self._rows(lambda tx, it: tx.inbox.page(key, it, rows), _message),
            "replies": await self._rows(
                lambda tx, it: tx.transcripts.replies(key, it, rows), _reply
            ),
            "calls": await self._rows(lambda tx, it: tx.transcripts.calls(key, it, rows), _call),
        }

    async def _rows(
        self,
        page_after: Callable[[Transaction, Row | None], Awaitable[list[Row]]],
        shape: Callable[[Row], Json],
    ) -> list[Json]:
        found: list[Json] = []
        last = None
        while True:
            async with self.database.transaction() as tx:
                page = await page_after(tx, last)
            await asyncio.sleep(0)  # On SQLite, a transaction that only reads lets no other run.
            found += (shaped := list(map(shape, page)))
            self._spend(_size(shaped))
            if len(page) < _ROWS_PER_READ:
                return found
            last = page[-1]

    async def _if_it_fits(self, name: str, gathering: Awaitable[Row]) -> Row | None:
        before = self._bytes_left
        try:
            return await gathering
        except _Full:
            self._bytes_left = before - _size(name)
            self.left_out.append(name)
            return None

    def _spend(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise _Full


as_json = partial(json.dumps, indent=1, ensure_ascii=False, default=datetime.isoformat)


def said(message: KeptMessage) -> Json:
    """A file is given by its address. The key to an encrypted one stays out."""
    extras = message.extras
    files = [extras.attachment] if extras.attachment else extras.gallery
    return {
        "event": message.event,
        "at": message.sent_at,
        "kind": message.cause,
        "text": message.text,
        "files": [{"url": each.url, "type": each.mime} for each in files],
    }


def _size(value: object) -> int:
    text = as_json(value)
    return len(text.encode(errors="replace")) + _DEEPEST_INDENT * (text.count("\n") + 5)


async def _settings(tx: Transaction, owner: Owner) -> Json:
    """Each is chosen by name, so that no later secret can slip in."""
    return {
        "backend": owner.backend,
        "companion_name": owner.companion_name,
        "language": await tx.language_of(owner.id),
        "is_on": owner.is_on,
        "is_linked": await tx.accounts.is_linked(owner.id),
        "has_calendar": bool(owner.calendar),
        "answers_strangers": owner.answers_strangers,
        "answers_bridged": owner.answers_bridged,
        **_RULES.dump_python(owner.rules, mode="json"),
    }


def _note(note: Note) -> Json:
    return {
        "number": note.number,
        "at": note.created_at,
        "title": note.title,
        "is_document": note.is_document,
        "audience": _AUDIENCE.dump_python(note.audience, mode="json"),
        "text": None,
    }


def _card(card: Card) -> Json:
    state = {"approval": card.approval, "outcome": card.outcome, "text": card.text}
    return {"number": card.number, "kind": card.kind, "at": card.created_at, **state}


def _message(message: KeptMessage) -> Json:
    return {"sender": message.sender, **said(message), "outcome": message.outcome}


def _reply(turn: Turn) -> Json:
    texts = {"text": turn.reply, "own_text": turn.own_text}
    return {"at": turn.started_at, "kind": turn.cause, **texts, "outcome": turn.outcome}


def _call(call: KeptCall) -> Json:
    times = {"answered_at": call.answered_at, "ended_at": call.finished_at}
    return {"rang_at": call.rang_at, **times, "ending": call.ending}
