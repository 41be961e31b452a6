"""Which message made a note. Its id begins with a hash of that message's id."""

import hashlib
import secrets

from bridge.core.ids import EventId, NoteId, UserId
from bridge.core.notes import Note
from bridge.core.rooms import Room
from bridge.relay import notices
from bridge.store import Transaction
from bridge.texts import Phrase


def new_note_id(origin: EventId) -> NoteId:
    """It differs each time, since a command that was cut short may have left pieces behind."""
    return NoteId(_mark(origin) + secrets.token_hex(8))


async def notes_made_by(tx: Transaction, owner: UserId, origin: EventId) -> list[Note]:
    mark = _mark(origin)
    return [note for note in await tx.notes.of(owner) if note.id.startswith(mark)]


async def tell_what_stays(tx: Transaction, control: Room, origin: EventId) -> None:
    """The message is deleted, or is a `!note` no more. Its author may think the note gone."""
    for note in await notes_made_by(tx, control.person, origin):
        stays = Phrase("note.stays", number=note.number)
        await notices.answer(tx, control.person, control.key, stays)


def _mark(origin: EventId) -> str:
    return hashlib.sha256(origin.encode()).hexdigest()[:16]
