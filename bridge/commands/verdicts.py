"""What 👍, 👎 and a reply do on each kind of card. `!send` and `!drop` are the thumbs, typed."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from bridge.commands import answers, drafts, meetings, notes, proposals, sentences
from bridge.commands.cards import card_meant, dismiss
from bridge.commands.request import Request
from bridge.core.cards import Card, CardKind
from bridge.texts import Phrase

OnCard = Callable[[Request, Card], Awaitable[Phrase | None]]
"""It begins outside any transaction, and has to check that the card is `still_waiting`."""


@dataclass(frozen=True, slots=True)
class Verdicts:
    approve: OnCard
    drop: OnCard
    reply: OnCard


VERDICTS = {
    CardKind.QUESTION: Verdicts(answers.ask_for_words, dismiss, answers.reply_to_card),
    CardKind.NOTIFICATION: Verdicts(answers.ask_for_words, dismiss, answers.reply_to_card),
    CardKind.NOTE_OFFER: Verdicts(notes.keep_offered, dismiss, notes.reply_to_offer),
    CardKind.MEETING: Verdicts(meetings.confirm, meetings.decline, meetings.reply_to_proposal),
    CardKind.COMMANDS: Verdicts(proposals.run, dismiss, sentences.reply_to_commands),
}
"""A draft is not here, since its commands also take a visitor's name, or nothing at all."""


async def send(request: Request) -> Phrase | None:
    card = await _other_than_a_draft(request, request.words)
    return await (VERDICTS[card.kind].approve(request, card) if card else drafts.send(request))


async def drop(request: Request) -> Phrase | None:
    card = await _other_than_a_draft(request, request.words)
    return await (VERDICTS[card.kind].drop(request, card) if card else drafts.drop(request))


async def reply(request: Request) -> Phrase | None:
    card = await _other_than_a_draft(request, [])
    return await (VERDICTS[card.kind].reply(request, card) if card else drafts.reply(request))


async def _other_than_a_draft(request: Request, words: list[str]) -> Card | None:
    async with request:  # Which ends its transaction.
        card = await card_meant(request, words)
    return card if card and card.kind in VERDICTS else None
