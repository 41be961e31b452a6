"""The owner's reply to a question of their companion's, or to a notification."""

from bridge.commands.cards import (
    card_meant,
    card_number,
    pass_to_chat,
    room_of,
    still_waiting,
)
from bridge.commands.request import Refusal, Request
from bridge.core.cards import Card, CardKind
from bridge.core.turns import Cause
from bridge.relay.notices import visitor_link
from bridge.texts import Phrase

_TAKE_WORDS = (CardKind.QUESTION, CardKind.NOTIFICATION)


async def answer(request: Request) -> Phrase:
    """For a card that has scrolled away. The number is required, as for `!say`."""
    number, text = card_number(request.words[:1]), request.invocation.rest
    card = await card_meant(request, [])
    named = await card_meant(request, request.words[:1]) if number is not None else None
    if card is None or card.number == number:
        card, text = named, "".join(text.split(maxsplit=1)[1:])
    elif named and named.kind in _TAKE_WORDS and not named.outcome:
        raise Refusal(Phrase("question.which", named=named.number, number=card.number))
    if not text or (card is None and number is None):
        raise Refusal(Phrase("question.usage"))
    if card is None or card.kind not in _TAKE_WORDS:
        raise Refusal(Phrase("question.none"))
    return await answer_with(request, card, text)


async def reply_to_card(request: Request, card: Card) -> Phrase:
    return await answer_with(request, card, request.said.text)


async def answer_with(request: Request, card: Card, text: str) -> Phrase:
    """Only an answer to a question is sure to be meant for the visitor. All else is drafted."""
    card = await still_waiting(request, card)
    who = visitor_link(await room_of(request, card))
    if card.kind is CardKind.QUESTION:
        await pass_to_chat(request, card, Cause.ANSWER, text)
        return Phrase("question.answered", who=who)
    await pass_to_chat(request, card, Cause.REMARK, text)
    return Phrase("question.drafting", who=who)


async def ask_for_words(request: Request, card: Card) -> Phrase:
    """A thumb may mean "yes", or only "seen"."""
    card = await still_waiting(request, card)
    return Phrase("question.needs_words", number=card.number)
