"""Storing a new note, within its owner's limits. A refusal comes before the note is added."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from bridge.commands.audiences import describe, doubts_about
from bridge.commands.request import Refusal, Request
from bridge.core.audience import Audience
from bridge.core.ids import NoteId
from bridge.core.limits import clip
from bridge.core.names import tidy_name
from bridge.core.notes import Note
from bridge.knowledge.documents import Document
from bridge.store import Transaction
from bridge.store.queries.note_pieces import PIECE_LENGTH
from bridge.texts import Phrase, lines

MAX_NOTES = 1000
MAX_CHARACTERS = 20_000_000
"""Of all of one owner's notes."""
_LONGEST_TITLE = 60
_BETWEEN_PIECES_SECONDS = 0.02
"""Longer than a turn takes, so that each of its commits does not wait for another piece."""


@dataclass(frozen=True, slots=True)
class NewNote:
    id: NoteId
    audience: Audience = field(repr=False)
    replaces: Sequence[Note] = ()
    """The caller is about to remove these, so they take no room."""


async def keep_text(request: Request, new: NewNote, text: str) -> Phrase:
    await _check_room_for(request, new, len(text))
    tx = await request.transaction()
    for number, at in enumerate(range(0, len(text), PIECE_LENGTH)):
        piece = text[at : at + PIECE_LENGTH]
        await tx.note_pieces.add(request.sender, new.id, number, piece, tx.now)
    title = clip(" ".join(text.split()), _LONGEST_TITLE)
    return await _add(request, new, title, len(text), is_document=False)


async def keep_document(request: Request, new: NewNote, name: str, document: Document) -> Phrase:
    """Call it outside the transaction. Each piece has its own, so as to hold up nobody."""
    length = sum(map(len, document.pieces))
    async with request:
        await _check_room_for(request, new, length)
    for number, piece in enumerate(document.pieces):
        async with request:
            tx = await _with_fresh_owner(request)
            await tx.note_pieces.add(request.owner.id, new.id, number, piece, tx.now)
        await asyncio.sleep(_BETWEEN_PIECES_SECONDS)
    tx = await _with_fresh_owner(request)
    is_whole = await tx.note_pieces.text(new.id, 0) is not None  # `!logout` takes the pieces.
    if not (is_whole and new.audience.circles <= request.owner.rules.circles.keys()):
        raise Refusal(Phrase("document.overtaken"))
    await _check_room_for(request, new, length)
    title = tidy_name(request.services.keys(request.owner).scrub(name), _LONGEST_TITLE)
    told = [
        await _add(request, new, title, length, is_document=True),
        Phrase("document.read", name=title, length=f"{length:,}"),
    ]
    if document.blank_pages:
        told.append(Phrase("document.blank_pages", count=document.blank_pages))
    if document.had_keys:
        told.append(Phrase("document.had_keys"))
    return lines(*told)


async def _with_fresh_owner(request: Request) -> Transaction:
    """Their other commands go on while a document is read."""
    tx = await request.transaction()
    request.enrolment = await tx.owners.get(request.sender)
    return tx


async def _check_room_for(request: Request, new: NewNote, length: int) -> None:
    kept = await (await request.transaction()).notes.of(request.owner.id)
    lengths = [length, *(each.length for each in kept if each not in new.replaces)]
    if len(lengths) > MAX_NOTES or sum(lengths) > MAX_CHARACTERS:
        raise Refusal(Phrase("note.full", most=f"{MAX_NOTES:,}", characters=f"{MAX_CHARACTERS:,}"))


async def _add(
    request: Request, new: NewNote, title: str, length: int, *, is_document: bool
) -> Phrase:
    owner, tx = request.owner, await request.transaction()
    number = await tx.notes.next_number(owner.id)
    note = Note(new.id, number, new.audience, title, is_document, length, tx.now)
    await tx.notes.add(owner.id, note)
    kept = Phrase("note.kept", number=number, who=describe(new.audience, owner.rules.circles))
    return lines(kept, *await doubts_about(request, new.audience.people))
