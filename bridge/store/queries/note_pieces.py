"""The texts of notes, in pieces small enough to hold up no other transaction."""

from datetime import datetime

from sqlalchemy import insert, select

from bridge.core.ids import NoteId, UserId
from bridge.store.queries import Queries
from bridge.store.tables import note_pieces

PIECE_LENGTH = 64_000
"""In characters. A text is its pieces, joined in the order of their numbers from 0."""


class NotePieces(Queries):
    async def add(self, owner: UserId, note: NoteId, number: int, text: str, now: datetime) -> None:
        row = {"note": note, "number": number, "owner": owner, "text": text, "created_at": now}
        await self._write(insert(note_pieces), row)

    async def text(self, note: NoteId, number: int) -> str | None:
        which = note_pieces.c.note == note, note_pieces.c.number == number
        return await self._value(select(note_pieces.c.text).where(*which))
