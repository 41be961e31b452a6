"""Putting notes straight into a store."""

from uuid import uuid4

from bridge.core.audience import EVERYONE
from bridge.core.conversations import Owner
from bridge.core.notes import Note
from bridge.store.queries.note_pieces import PIECE_LENGTH

OWNER = "@alice:hs"


async def add_owner(database, owner=OWNER):
    async with database.transaction() as tx:
        await tx.owners.enrol(Owner(owner, "pouchy", "a token"))


async def add_note(database, text, audience=EVERYONE, *, title=None, owner=OWNER):
    """With a title, it is a document."""
    async with database.transaction() as tx:
        id, number = uuid4().hex, await tx.notes.next_number(owner)
        note = Note(id, number, audience, title or text[:20], bool(title), len(text), tx.now)
        for piece, start in enumerate(range(0, len(text), PIECE_LENGTH)):
            await tx.note_pieces.add(owner, id, piece, text[start : start + PIECE_LENGTH], tx.now)
        await tx.notes.add(owner, note)
    return note
