"""Showing an owner a reply before it is sent."""

from datetime import datetime

from bridge import metrics
from bridge.core.conversations import Approval, Exchange
from bridge.core.ids import TurnId, UserId
from bridge.core.lanes import ConversationLane
from bridge.core.reasons import Reason
from bridge.relay.notices.queue import Notices
from bridge.relay.turns.finish import quotation
from bridge.relay.turns.replies import unmarked
from bridge.store import Transaction
from bridge.store.queries.outbox import Outgoing
from bridge.texts import Phrase, Quotation, lines


async def propose(tx: Transaction, notices: Notices, exchange: Exchange, now: datetime) -> None:
    """The draft is shown whole and as plain text, since the owner answers for every word.

    Its files come first, so that there is nothing to approve until they have arrived.
    """
    room, turn = exchange.conversation.room, exchange.turn
    number = await tx.turns.propose(turn, room.person, now)
    language = await notices.language(tx, room.person)
    for part in await tx.outbox.unsent_parts(turn.id):
        if part.filename:
            caption = Phrase("draft.file", number=number, name=part.filename).plain(language)
            file = unmarked(part.content) | {"body": caption}
            await tx.outbox.add_notice(room.person, [file], now, draft=turn.id, offer="")
    draft = Phrase("draft.shown", number=number, text=Quotation(turn.reply or ""))
    await notices.tell(tx, room.person, lines(quotation(room, exchange.messages), draft), turn.id)


async def forgo_file(
    tx: Transaction, notices: Notices, owner: UserId, refused: Outgoing, now: datetime
) -> None:
    """Take out of a draft a file that cannot be shown to its owner."""
    await tx.locks.owner(owner)
    await tx.outbox.finish(refused.part, None, now)
    turn = await tx.turns.get(refused.draft) if refused.draft else None
    if turn is None or turn.outcome or turn.approval is not Approval.PENDING:
        return
    name, number = refused.filename or "", turn.draft_number or 0
    parts = [part for part in await tx.outbox.unsent_parts(turn.id) if part.filename == name]
    if any(part.is_first for part in parts):  # The draft has no text that could go by itself.
        await tx.turns.judge(turn, Approval.DROPPED)
        news = Phrase("draft.dropped_for_file", number=number, name=name)
    else:
        for part in parts:
            await tx.outbox.finish(part.part, None, now)
        news = Phrase("draft.without_file", number=number, name=name)
    await notices.tell(tx, owner, news)


async def withdraw_if_pending(tx: Transaction, edited: TurnId, now: datetime) -> None:
    """It answers words that the visitor has changed. They stay open, for a new draft."""
    turn = await tx.turns.get(edited)
    if turn and turn.approval is Approval.PENDING and turn.outcome is None:
        await tx.turns.finish(turn, Reason.OVERTAKEN, now)
        metrics.TURNS.labels(Reason.OVERTAKEN).inc()
        await tx.outbox.withdraw(turn.id, now)
        tx.wake(ConversationLane(turn.room))
