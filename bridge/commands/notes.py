"""Keeping and removing notes. Whatever leaves their audience in doubt keeps nothing."""

from collections.abc import Sequence
from dataclasses import replace

from bridge.commands import documents
from bridge.commands.audiences import all_names, audience_named
from bridge.commands.cards import dismiss, room_of, still_waiting
from bridge.commands.circles import without_unused
from bridge.commands.keeping import NewNote, keep_document, keep_text
from bridge.commands.note_lists import line_for, note_numbers
from bridge.commands.request import Deferred, Refusal, Request
from bridge.core.audience import EVERYONE, Audience
from bridge.core.cards import Approval, Card
from bridge.core.headings import may_be_private, parse_for
from bridge.core.notes import Note
from bridge.core.reasons import Reason
from bridge.core.talk import parse_consent
from bridge.relay.notes.origins import new_note_id, notes_made_by
from bridge.relay.notes.revoking import revoke_notes
from bridge.texts import Phrase, lines


async def note(request: Request) -> Phrase:
    owner, source = request.owner, await documents.source_of(request)
    # An `!off` must not wait for a PDF. An edit has to, or it would miss the note that it replaces.
    if source.attached and not request.said.is_slow:
        raise Deferred
    if source.origin == request.said.event:
        return await _keep_as_said(request, source)
    # An edit takes the earlier note away even if it is refused: it may be a try at hiding it.
    async with request:  # Which ends its transaction.
        earlier = await notes_made_by(await request.transaction(), owner.id, source.origin)
    try:
        told = [await _keep_as_said(request, source, earlier)]
    except Refusal as refusal:
        told = [refusal.phrase]
    await _remove(request, earlier)
    for each in earlier:
        told += [Phrase("note.edited", number=each.number), Phrase("note.remembered")]
    return lines(*told)


async def _keep_as_said(
    request: Request, source: documents.Source, replaced: Sequence[Note] = ()
) -> Phrase:
    note = new_note_id(source.origin)
    if source.attached is None:
        audience, text = await _audience_and_text(request)
        return await keep_text(request, NewNote(note, audience, replaced), text)
    attachment = await documents.document_in(request, source.attached)
    async with request:
        audience = await _audience_of_file(request)
    document = await documents.read(request, attachment)
    return await keep_document(
        request, NewNote(note, audience, replaced), attachment.name, document
    )


async def _audience_of_file(request: Request) -> Audience:
    words, how = request.invocation.rest.rstrip("`"), Phrase("document.how")
    headed = parse_for(words)
    if headed.text if headed else words:
        raise Refusal(how)
    return await _audience(request, headed.who, how) if headed else EVERYONE


async def _audience_and_text(request: Request) -> tuple[Audience, str]:
    text = request.invocation.rest
    if request.said.text.lstrip().startswith("`"):  # It was copied from the help as code.
        text = text.removesuffix("`")
    headed = parse_for(text)
    if not text or (headed and not (headed.has_colon and headed.text)):
        raise Refusal(Phrase("note.how"))
    if headed:
        return await _audience(request, headed.who, Phrase("note.how")), headed.text
    if may_be_private(text, await all_names(request)):
        raise Refusal(lines(Phrase("note.may_be_private"), Phrase("note.how")))
    return EVERYONE, text


async def _audience(request: Request, who: str, how: Phrase) -> Audience:
    try:
        return await audience_named(request, who)
    except Refusal as refusal:
        raise Refusal(lines(refusal.phrase, how)) from None


async def unnote(request: Request) -> Phrase:
    owner, numbers = request.owner, note_numbers(request.argument)
    if not numbers:
        raise Refusal(Phrase("note.which"))
    kept = {each.number: each for each in await (await request.transaction()).notes.of(owner.id)}
    if unknown := [number for number in numbers if number not in kept]:
        raise Refusal(Phrase("note.unknown", number=unknown[0]))
    gone = [kept.pop(number) for number in numbers]
    await _remove(request, gone)
    circles = without_unused(owner.rules, kept.values())
    if circles != owner.rules.circles:
        await request.save(replace(owner.rules, circles=circles))
    return lines(Phrase("note.removed"), *map(line_for, gone), Phrase("note.remembered"))


async def _remove(request: Request, notes: Sequence[Note]) -> None:
    tx = await request.transaction()
    await revoke_notes(tx, request.owner, notes)
    for each in notes:
        await tx.notes.remove(each)


async def keep_offered(request: Request, card: Card) -> Phrase:
    card = await still_waiting(request, card)
    visitor = (await room_of(request, card)).visitor
    assert visitor, "an offer is about a conversation"
    return await _accept(request, card, Audience(people=frozenset([visitor])))


async def reply_to_offer(request: Request, card: Card) -> Phrase:
    """Other words than these may be a remark to the bot, which the visitor is not to hear."""
    if (consent := parse_consent(request.said.text)) is not None:
        return await (keep_offered if consent else dismiss)(request, card)
    card, how = await still_waiting(request, card), Phrase("note.offer_how", number=card.number)
    headed = parse_for(request.said.text)
    if headed is None:
        raise Refusal(how)
    return await _accept(request, card, await _audience(request, headed.who, how), headed.text)


async def _accept(request: Request, card: Card, audience: Audience, own_text: str = "") -> Phrase:
    if not (text := own_text or card.text):
        return await dismiss(request, card)
    told = await keep_text(request, NewNote(new_note_id(request.said.event), audience), text)
    tx = await request.transaction()
    await tx.cards.judge(card, Approval.APPROVED)
    await tx.cards.close(card, Reason.ANSWERED, tx.now)
    return told
