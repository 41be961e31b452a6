"""What becomes of a card whose answer is meant for a visitor."""

from bridge.core.cards import Approval, Card, CardKind
from bridge.core.conversations import Waiting
from bridge.core.reasons import Reason
from bridge.core.rooms import Room
from bridge.core.turns import Cause
from bridge.relay import notices
from bridge.relay.notices import visitor_link
from bridge.store import Transaction
from bridge.texts import Phrase, Quotation, lines

_FOR_A_VISITOR = (CardKind.QUESTION, CardKind.NOTIFICATION, CardKind.MEETING)


async def question_on(tx: Transaction, card: Card) -> str:
    """Empty if it may repeat a message that was deleted since, or a note that was taken back."""
    turn = await tx.turns.get(card.turn)
    return (card.text or "") if turn and not turn.is_redacted else ""


async def finish_answer(tx: Transaction, room: Room, answer: Waiting, outcome: Reason) -> None:
    """If it has not reached the visitor, its card waits again."""
    if answer.cause is Cause.REMARK and answer.turn and outcome is not Reason.ANSWERED:
        # The next turn may need no approval, so it must not be shown this one's draft.
        await tx.transcripts.withhold_reply(room.key, answer.turn)
    card = await tx.cards.get(answer.card) if answer.card else None
    if card is None or card.outcome or card.kind not in _FOR_A_VISITOR:
        return
    if outcome is not Reason.ANSWERED:
        await tx.cards.judge(card, Approval.PENDING)
        if outcome is not Reason.DRAFT_DROPPED:
            news = lines(_unsent(room, card, outcome), Phrase("card.waits_again"))
            await notices.tell(tx, room.person, news, card.id)
        return
    if answer.cause is Cause.ANSWER:
        await _offer_to_keep(tx, room, await question_on(tx, card), answer.text)
    await tx.cards.close(card, outcome, tx.now)


async def close_cards_in(tx: Transaction, room: Room, outcome: Reason) -> None:
    for card in await tx.cards.open_in(room.key, *_FOR_A_VISITOR):
        await tx.cards.close(card, outcome, tx.now)
        if card.approval is Approval.APPROVED:
            await notices.tell(tx, room.person, _unsent(room, card, outcome))


def _unsent(room: Room, card: Card, outcome: Reason) -> Phrase:
    why = Phrase(f"why.{outcome}")
    return Phrase("card.unsent", who=visitor_link(room), number=card.number, why=why)


async def _offer_to_keep(tx: Transaction, room: Room, question: str, answer: str) -> None:
    """An answer such as "yes" means nothing without its question."""
    language = await tx.language_of(room.person)
    both = Phrase("question.with_answer", question=" ".join(question.split()), answer=answer)
    text = both.plain(language) if question else answer
    card = await tx.cards.add(CardKind.NOTE_OFFER, room, None, tx.now, text)
    who, note = visitor_link(room), Quotation(text)
    offer = Phrase("question.keep", who=who, note=note, number=card.number)
    await notices.tell(tx, room.person, offer, card.id)
