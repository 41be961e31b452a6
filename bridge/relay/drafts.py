"""Showing an owner a reply before it is sent."""

from datetime import datetime

from bridge.core.conversations import Exchange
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
