"""Showing an owner a reply before it is sent."""

from collections.abc import Sequence

from bridge.core.cards import Approval, CardKind
from bridge.core.conversations import Conversation, Waiting, from_visitor
from bridge.core.ids import UserId
from bridge.core.limits import clip
from bridge.core.rooms import Room
from bridge.core.turns import Turn
from bridge.relay import notices
from bridge.relay.turns.replies import unmarked
from bridge.store import Transaction
from bridge.store.queries.outbox import Outgoing
from bridge.texts import Phrase, Quotation, lines

_LONGEST_QUOTATION = 2000


async def propose(tx: Transaction, conversation: Conversation, turn: Turn) -> None:
    """The draft is shown whole and as plain text, since the owner answers for every word.

    Its files come first, so that there is nothing to approve until they have arrived.
    """
    room, language = conversation.room, conversation.language or tx.default_language
    card = await tx.cards.add(CardKind.DRAFT, room, turn, tx.now)
    for part in await tx.outbox.unsent_parts(turn.id):
        if part.filename:
            caption = Phrase("draft.file", number=card.number, name=part.filename).plain(language)
            file = unmarked(part.content) | {"body": caption}
            await tx.outbox.add_notice(room.person, [file], tx.now, card=card.id, offer="")
    draft = Phrase("draft.shown", number=card.number, text=Quotation(turn.reply or ""))
    await notices.tell(
        tx, room.person, lines(quotation(room, conversation.messages), draft), card.id
    )


async def forgo_file(tx: Transaction, owner: UserId, refused: Outgoing) -> None:
    """Take out of a draft a file that cannot be shown to its owner."""
    await tx.locks.owner(owner)
    await tx.outbox.finish(refused.part, None, tx.now)
    card = await tx.cards.get(refused.card) if refused.card else None
    if card is None or card.outcome or card.approval is not Approval.PENDING:
        return
    name = refused.filename or ""
    parts = [part for part in await tx.outbox.unsent_parts(card.turn) if part.filename == name]
    if any(part.is_first for part in parts):  # The draft has no text that could go by itself.
        await tx.cards.judge(card, Approval.DROPPED)
        news = Phrase("draft.dropped_for_file", number=card.number, name=name)
    else:
        for part in parts:
            await tx.outbox.finish(part.part, None, tx.now)
        news = Phrase("draft.without_file", number=card.number, name=name)
    await notices.tell(tx, owner, news)


def quotation(room: Room, messages: Sequence[Waiting]) -> Phrase:
    """Of the visitor's words alone. The owner's own may be among the messages."""
    if not (theirs := from_visitor(messages)):
        return Phrase("draft.for_whom", who=notices.visitor_link(room))
    said = clip("\n".join(message.text or "🔒" for message in theirs), _LONGEST_QUOTATION)
    return Phrase("room.wrote", who=notices.visitor_link(room), text=Quotation(said))
