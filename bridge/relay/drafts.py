"""Showing an owner a reply before it is sent."""

from datetime import datetime

from bridge import metrics
from bridge.core.conversations import Approval, Exchange
from bridge.core.ids import TurnId
from bridge.core.reasons import Reason
from bridge.core.work import Converse
from bridge.relay.endings import quotation
from bridge.relay.notices import Notices
from bridge.store import Transaction
from bridge.texts import Phrase, Quotation, lines


async def propose(tx: Transaction, notices: Notices, exchange: Exchange, now: datetime) -> None:
    """The draft is shown whole and as plain text, since the owner answers for every word."""
    room, turn = exchange.conversation.room, exchange.turn
    number = await tx.turns.propose(turn, room.person, now)
    draft = Phrase("draft.shown", number=number, text=Quotation(turn.reply or ""))
    await notices.tell(tx, room.person, lines(quotation(room, exchange.messages), draft), turn.id)


async def withdraw_if_pending(tx: Transaction, edited: TurnId, now: datetime) -> None:
    """It answers words that the visitor has changed. They stay open, for a new draft."""
    turn = await tx.turns.get(edited)
    if turn and turn.approval is Approval.PENDING and turn.outcome is None:
        await tx.turns.finish(turn, Reason.OVERTAKEN, now)
        metrics.TURNS.labels(Reason.OVERTAKEN).inc()
        await tx.outbox.withdraw(turn.id, now)
        tx.wake(Converse(turn.room))
