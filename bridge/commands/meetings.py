"""The owner's word on a meeting that their companion has proposed."""

from bridge.commands.answers import answer_with
from bridge.commands.cards import dismiss, pass_to_chat, room_of, still_waiting
from bridge.commands.request import Refusal, Request
from bridge.core.cards import Approval, Card
from bridge.core.languages import language_shown_by
from bridge.core.reasons import Reason
from bridge.core.rooms import Room
from bridge.core.talk import parse_consent
from bridge.core.turns import Cause
from bridge.knowledge.calendars.faults import Fault
from bridge.knowledge.calendars.intervals import Interval
from bridge.knowledge.calendars.proposals import meeting_file, proposal_on
from bridge.matrix.media import file_content
from bridge.relay import notices
from bridge.relay.calendars import HORIZON, fault_phrase, time_phrase
from bridge.relay.notices import visitor_link
from bridge.relay.notices.cards import question_on
from bridge.texts import Phrase, lines

_MESSAGES_FOR_A_LANGUAGE = 10


async def confirm(request: Request, card: Card) -> Phrase:
    """A card waits again if the visitor's copy was not sent. Its meeting is booked by then."""
    owner, zone = request.owner, request.owner.rules.zone
    async with request:  # Which ends its transaction.
        card = await still_waiting(request, card)
        is_booked = bool(await (await request.transaction()).meetings.get(card.id))
    if (proposal := proposal_on(card)) is None:
        return await dismiss(request, card)
    if proposal.time.start < request.now:
        raise _not_booked(Phrase("meeting.past"))
    if not is_booked:  # Else the calendar may hold this very meeting by now.
        await _check_calendar(request, proposal.time)

    card, tx = await still_waiting(request, card), await request.transaction()
    room, time = await room_of(request, card), time_phrase(proposal.time, zone)
    language = await _language_of_visitor(request, room, proposal.topic)
    topic = proposal.topic if await question_on(tx, card) else ""
    title = topic or Phrase("meeting.untitled").plain(language)
    enclosure = meeting_file(card, proposal.time, title, f"{owner.id}, {room.visitor}", zone)
    line = Phrase("meeting.confirmed_line", time=time, topic=title).plain(language)
    await pass_to_chat(request, card, Cause.MEETING, line, enclosure)
    if is_booked:
        return Phrase("meeting.sending_again", who=visitor_link(room))
    for other in await tx.meetings.of(owner.id, tx.now):
        if proposal.time.overlaps(Interval(other.start, other.end)):
            raise _not_booked(Phrase("meeting.taken", number=other.number))
    await tx.meetings.add(card, owner.id, room.visitor, proposal.time.start, proposal.time.end)
    await tx.outbox.add_notice(owner.id, [file_content(enclosure.file, "📅")], tx.now)
    return Phrase("meeting.booked", who=visitor_link(room), time=time, number=card.number)


async def decline(request: Request, card: Card) -> Phrase:
    """On a meeting that is confirmed, it only frees the time."""
    tx, zone = await request.transaction(), request.owner.rules.zone
    card, freed = await tx.cards.get(card.id) or card, []
    if meeting := await tx.meetings.get(card.id):
        await tx.meetings.remove(card.id)
        time = time_phrase(Interval(meeting.start, meeting.end), zone)
        freed.append(Phrase("meeting.freed", time=time))
        if card.outcome or card.approval is not Approval.PENDING:
            return lines(*freed, Phrase("meeting.not_told"))
    card = await still_waiting(request, card)
    proposal = proposal_on(card)
    if proposal is None or proposal.time.end < request.now:
        return await dismiss(request, card)
    room = await room_of(request, card)
    language = await _language_of_visitor(request, room, proposal.topic)
    line = Phrase("meeting.declined_line", time=time_phrase(proposal.time, zone))
    await pass_to_chat(request, card, Cause.MEETING, line.plain(language))
    if await notices.is_news(tx, room.person, f"declined:{card.id}", HORIZON):
        return lines(*freed, Phrase("meeting.declined", who=visitor_link(room)))
    # Else the card of a visitor who cannot be written to would come back for ever.
    await tx.cards.close(card, Reason.DRAFT_DROPPED, tx.now)
    return lines(*freed, Phrase("meeting.declined_again", who=visitor_link(room)))


async def reply_to_proposal(request: Request, card: Card) -> Phrase:
    if (consent := parse_consent(request.said.text)) is not None:
        return await (confirm if consent else decline)(request, card)
    return lines(await answer_with(request, card, request.said.text), Phrase("meeting.words_only"))


async def _check_calendar(request: Request, time: Interval) -> None:
    if not request.owner.calendar:
        raise _not_booked(Phrase("meeting.no_calendar"))
    busy = await request.services.knowledge.calendars.read(request.owner, afresh=True)
    if isinstance(busy, Fault):
        raise _not_booked(Phrase("meeting.unknown", why=fault_phrase(busy)))
    if any(map(time.overlaps, busy)):
        raise _not_booked(Phrase("meeting.busy"))


def _not_booked(why: Phrase) -> Refusal:
    return Refusal(lines(why, Phrase("meeting.still_waits")))


async def _language_of_visitor(request: Request, room: Room, topic: str) -> str:
    """That of the last message that shows one, or else the topic's, or else the owner's."""
    tx = await request.transaction()
    messages = (await tx.transcripts.read(room, _MESSAGES_FOR_A_LANGUAGE)).messages
    texts = [each.text for each in reversed(messages) if not each.from_owner]
    return next(filter(None, map(language_shown_by, [*texts, topic])), request.language)
