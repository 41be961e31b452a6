"""Words that are no command: a yes, an answer in the first run, a sentence, or small talk."""

from bridge.commands import first_run, proposals, sentences
from bridge.commands.greetings import greet_again
from bridge.commands.request import Request
from bridge.commands.verdicts import VERDICTS
from bridge.core.cards import Card, CardKind
from bridge.core.talk import command_suggested_by, is_small_talk, parse_consent
from bridge.texts import Phrase

_ANSWERED_IN_PASSING = (CardKind.COMMANDS, CardKind.NOTE_OFFER)
"""A stray "ok" must send nothing to a visitor."""


async def answer_talk(request: Request) -> Phrase | None:
    said, owner = request.said, request.enrolment
    if owner is None or not request.is_admitted:
        return await greet_again(request)
    if said.is_slow:
        return await sentences.interpret(request)
    if parse_consent(said.text) is not None and (card := await _latest_card(request)):
        return await _answer_in_passing(request, card)
    if is_small_talk(said.text):
        return await greet_again(request)
    if answer := await first_run.read_answer(request):
        return await answer(request)
    if sentences.has_a_model(request):
        return await sentences.interpret(request)
    if command_suggested_by(said.text):
        return sentences.pointer(request)
    return await first_run.ask_again(request) or await greet_again(request)


async def _latest_card(request: Request) -> Card | None:
    tx = await request.transaction()
    cards = [card for kind in VERDICTS for card in await tx.cards.pending(kind, request.sender)]
    recent = (card for card in cards if request.now - card.created_at <= proposals.LIFETIME)
    return max(recent, key=lambda card: card.number, default=None)


async def _answer_in_passing(request: Request, card: Card) -> Phrase | None:
    """A yes or no that is no reply counts only if it can be about nothing else."""
    tx, said = await request.transaction(), request.said
    if not await proposals.was_shown(request, card):
        return Phrase("proposal.unseen", number=card.number)
    if (
        card.kind in _ANSWERED_IN_PASSING
        and said.about is None
        and said.sent_at >= card.created_at
        and await tx.commands.is_first_since(said, card.created_at)
        and await tx.cards.numbered(request.sender, card.number + 1) is None
    ):
        return await VERDICTS[card.kind].reply(request, card)
    return Phrase("proposal.which", number=card.number)
