"""What needs an owner, one line for each: the top of their digest."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from bridge.core.cards import Card, CardKind
from bridge.core.conversations import Owner
from bridge.core.ids import RoomKey
from bridge.core.limits import DAY, clip
from bridge.core.reasons import Reason
from bridge.core.rooms import Presence, Role, Room
from bridge.knowledge.calendars.proposals import proposal_on
from bridge.relay.calendars import time_phrase
from bridge.relay.notices import visitor_link
from bridge.relay.notices.cards import question_on
from bridge.relay.tools import notify_owner
from bridge.relay.tools.definition import text_in
from bridge.store import Transaction
from bridge.store.queries.digests import Tally
from bridge.texts import Phrase

MOST_OF_A_KIND = 10
_MOST_CALLS_PER_CHAT = 3
_LONGEST_QUOTATION = 200
_GONE = "…"


async def needs_of(
    tx: Transaction,
    owner: Owner,
    rooms: Mapping[RoomKey, Room],
    tallies: Sequence[Tally],
    since: datetime,
) -> list[Phrase]:
    """A card or an invitation is there for as long as it waits, however old it is."""
    told: list[Phrase] = []
    for kind in (CardKind.QUESTION, CardKind.MEETING, CardKind.DRAFT):
        cards = [card for card in await tx.cards.pending(kind, owner.id) if card.room in rooms]
        told += [await _card(tx, owner, rooms[it.room], it) for it in cards[:MOST_OF_A_KIND]]
        told += _more(cards)
    calls = []
    for tally in (each for each in tallies if each.waiting):
        calls += await _calls(tx, owner, rooms[tally.room], tally, since)
    invitations = [
        Phrase("needs.invitation", who=visitor_link(room))
        for room in await tx.rooms.of(owner.id, Role.IGNORED)
        if room.presence is Presence.OFFERED
        and room.visitor
        and owner.rules.exclusion(room.visitor) is not Reason.BLOCKED
    ]
    for found in (calls, invitations):
        told += found[:MOST_OF_A_KIND] + _more(found)
    return told


def clock_time(moment: datetime, owner: Owner, now: datetime) -> str:
    form = "%m-%d %H:%M" if now - moment > DAY else "%H:%M"
    return moment.astimezone(owner.rules.zone).strftime(form)


def short(text: str) -> str:
    return clip(" ".join(text.split()), _LONGEST_QUOTATION)


def _more(found: Sequence[object]) -> list[Phrase]:
    rest = len(found) - MOST_OF_A_KIND
    return [Phrase("needs.more", count=rest)] if rest > 0 else []


async def _card(tx: Transaction, owner: Owner, room: Room, card: Card) -> Phrase:
    who, number = visitor_link(room), card.number
    if card.kind is CardKind.DRAFT:
        turn = await tx.turns.get(card.turn)
        text = short((turn and turn.reply) or _GONE)
        return Phrase("needs.draft", number=number, who=who, text=text)
    question = await question_on(tx, card)
    if card.kind is CardKind.QUESTION:
        return Phrase("needs.question", number=number, who=who, text=short(question or _GONE))
    proposal = proposal_on(card)
    time = time_phrase(proposal.time, owner.rules.zone) if proposal else _GONE
    topic = short(proposal.topic) if proposal and question else _GONE
    return Phrase("needs.meeting", number=number, who=who, time=time, text=topic)


async def _calls(
    tx: Transaction, owner: Owner, room: Room, tally: Tally, since: datetime
) -> list[Phrase]:
    told, who = [], visitor_link(room)
    for entry in await tx.digests.unheeded_calls(tally, since, _MOST_CALLS_PER_CHAT):
        at = clock_time(entry.sent_at, owner, tx.now)
        if entry.outcome is Reason.CALL:
            told.append(Phrase("needs.missed_call", at=at, who=who))
        for call in await tx.tool_calls.about(room.key, entry.number, notify_owner.NAME):
            note = short(text_in(call.arguments, "note"))
            told.append(Phrase("needs.notified", at=at, who=who, text=note))
    return told
