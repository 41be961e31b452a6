"""Gathering what a companion missed since its last turn."""

from bridge.core.reasons import Reason
from bridge.core.recap import MOST_LINES, compose_recap
from bridge.core.rooms import Room
from bridge.store import Transaction

_NOT_FOR_THE_COMPANION = (Reason.BLOCKED, Reason.NOT_ALLOWED, Reason.CALLED_FOR_OWNER)


async def recap_for(tx: Transaction, room: Room) -> str:
    """Empty if it missed nothing."""
    last_turn, entries = await tx.history.since_last_turn(room.key, MOST_LINES)
    turn = await tx.turns.get(last_turn) if last_turn else None
    was_answered = turn is not None and turn.outcome is Reason.ANSWERED
    said = [(True, turn.own_text)] if turn and turn.own_text and was_answered else []
    said += [
        (entry.from_owner, entry.text)
        for entry in entries
        if entry.text and entry.outcome not in _NOT_FOR_THE_COMPANION
    ]
    undelivered = turn.reply if turn and (turn.own_text or not was_answered) else None
    return compose_recap(undelivered, said) or ""
