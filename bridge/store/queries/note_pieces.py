"""The texts of notes, in pieces small enough to hold up no other transaction."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import bindparam, insert, select, update

from bridge.core.ids import NoteId, UserId
from bridge.store.queries import Queries
from bridge.store.tables import note_pieces

PIECE_LENGTH = 64_000
"""In characters. A text is its pieces, joined in the order of their numbers from 0."""
_TEXTS = select(note_pieces.c.note, note_pieces.c.text).where(
    note_pieces.c.note.in_(bindparam("notes", expanding=True)),
    note_pieces.c.number == bindparam("number"),
)


class NotePieces(Queries):
    async def add(self, owner: UserId, note: NoteId, number: int, text: str, now: datetime) -> None:
        row = {"note": note, "number": number, "owner": owner, "text": text, "created_at": now}
        await self._write(insert(note_pieces), row)

    async def text(self, note: NoteId, number: int) -> str | None:
        return (await self.texts([note], number)).get(note)

    async def texts(self, notes: Collection[NoteId], number: int) -> dict[NoteId, str]:
        """That piece of each note which has one."""
        rows = await self._run(_TEXTS, {"notes": list(notes), "number": number})
        return {row.note: row.text for row in rows}

    async def embeddings(self, note: NoteId, number: int) -> str | None:
        """Empty if the piece has none yet, and None if it is gone."""
        which = note_pieces.c.note == note, note_pieces.c.number == number
        row = (await self._run(select(note_pieces.c.embeddings).where(*which))).first()
        return None if row is None else row.embeddings or ""

    async def set_embeddings(self, note: NoteId, number: int, embeddings: str) -> None:
        which = note_pieces.c.note == note, note_pieces.c.number == number
        await self._run(update(note_pieces).where(*which).values(embeddings=embeddings))
