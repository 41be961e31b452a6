"""Notes, and who may hear them."""

import re
from uuid import uuid4

from bridge.commands.audiences import audience_named, describe
from bridge.commands.people import known_rooms, names_of
from bridge.commands.request import Refusal, Request
from bridge.core.audience import EVERYONE, Audience
from bridge.core.cards import Card
from bridge.core.headings import may_be_private, parse_for
from bridge.core.ids import NoteId
from bridge.core.limits import clip
from bridge.core.notes import Note
from bridge.texts import Phrase, lines


async def note(request: Request) -> Phrase:
    text = request.invocation.rest
    if (headed := parse_for(text)) is None:
        names = {name for room in await known_rooms(request) for name in names_of(room)}
        if not text or may_be_private(text, names | request.owner.rules.circles.keys()):
            raise Refusal(Phrase("note.how"))
        return await keep(request, EVERYONE, text)
    if not (headed.has_colon and headed.text):
        raise Refusal(Phrase("note.how"))
    try:
        audience = await audience_named(request, headed.who)
    except Refusal as refusal:
        raise Refusal(lines(refusal.phrase, Phrase("note.how"))) from None
    return await keep(request, audience, headed.text)


async def keep(request: Request, audience: Audience, text: str) -> Phrase:
    owner, tx = request.owner, await request.transaction()
    number, title = await tx.notes.next_number(owner.id), clip(re.sub(r"\s+", " ", text), 60)
    kept = Note(NoteId(uuid4().hex), number, audience, title, False, len(text), tx.now)
    await tx.note_pieces.add(owner.id, kept.id, 0, text, tx.now)
    await tx.notes.add(owner.id, kept)
    return Phrase("note.kept", number=number, who=describe(audience, owner.rules.circles))


async def notes(request: Request) -> Phrase:
    raise NotImplementedError


async def unnote(request: Request) -> Phrase:
    raise NotImplementedError


async def keep_offered(request: Request, card: Card) -> Phrase:
    raise NotImplementedError


async def reply_to_offer(request: Request, card: Card) -> Phrase:
    raise NotImplementedError
