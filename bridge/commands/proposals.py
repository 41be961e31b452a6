"""Commands that the bot has made of an owner's words. They wait on a card, and run on a yes."""

import json
from collections.abc import Sequence

from bridge.commands.request import Refusal, Request
from bridge.commands.saying_no import has_said_no_since
from bridge.core.cards import Approval, Card, CardKind
from bridge.core.limits import HOUR
from bridge.core.reasons import Reason
from bridge.core.talk import parse_consent
from bridge.relay import notices
from bridge.texts import Phrase, Quotation, lines
from bridge.texts.times import duration_phrase

LIFETIME = HOUR
"""From the owner's words. "Until Friday" or "for two hours" changes its meaning as time passes."""


async def propose(request: Request, heading: Phrase, commands: Sequence[str]) -> None:
    tx, text = await request.transaction(), json.dumps(commands)
    if await tx.owners.get(request.sender) is None:
        return  # They have logged out while a model was at work.
    card = await tx.cards.add(CardKind.COMMANDS, request.room, None, request.said.sent_at, text)
    shown = Phrase("proposal.shown", commands=Quotation("\n".join(commands)), number=card.number)
    await notices.tell(tx, request.sender, lines(heading, shown), card.id)


async def run(request: Request, card: Card) -> Phrase | None:
    """The commands are queued in the transaction that closes the card, so they run once."""
    card, tx = await _still_open(request, card), await request.transaction()
    restored_at = await tx.generation.restored_at()
    if request.now - card.created_at > LIFETIME or (restored_at and card.created_at < restored_at):
        await tx.cards.close(card, Reason.TOO_OLD, tx.now)
        return Phrase("proposal.expired", number=card.number, age=duration_phrase(LIFETIME))
    if await has_said_no_since(request, card.created_at):
        await tx.cards.close(card, Reason.OVERTAKEN, tx.now)
        return Phrase("proposal.overtaken", number=card.number)
    if not await was_shown(request, card):
        raise Refusal(Phrase("proposal.unseen", number=card.number))
    await tx.cards.close(card, Reason.ANSWERED, tx.now)
    await tx.commands.add_after(request.said, json.loads(card.text or ""))
    return None  # Each command gives its own answer.


async def answer(request: Request, card: Card) -> Phrase | None:
    """The owner has replied to the card in words. Only a yes or a no counts."""
    consent = parse_consent(request.said.text)
    if consent:
        return await run(request, card)
    card, tx = await _still_open(request, card), await request.transaction()
    if consent is None:
        return Phrase("proposal.yes_or_no", number=card.number)
    await tx.cards.close(card, Reason.DRAFT_DROPPED, tx.now)
    return Phrase("proposal.dropped", number=card.number)


async def _still_open(request: Request, card: Card) -> Card:
    card = await (await request.transaction()).cards.get(card.id) or card
    if card.outcome or card.approval is not Approval.PENDING or not card.text:
        raise Refusal(Phrase("proposal.closed", number=card.number))
    return card


async def was_shown(request: Request, card: Card) -> bool:
    """A reaction or a reply proves it."""
    shown = await (await request.transaction()).outbox.notices_of(card.id)
    return request.said.card == card.id or all(notice.event for notice in shown)
