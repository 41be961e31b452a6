"""What a send that failed does to its turn."""

from datetime import timedelta

from bridge.core.backoff import backoff
from bridge.core.reasons import Reason
from bridge.matrix.errors import MatrixError, Unreachable
from bridge.relay import notices
from bridge.relay.refusals import FAILURES_BORNE, is_given_up
from bridge.relay.turns.finish import finish_turn
from bridge.relay.turns.plan import Send
from bridge.store import Transaction
from bridge.texts import Phrase


async def record_unsent(plan: Send, error: MatrixError, tx: Transaction) -> None:
    room, turn = plan.conversation.room, plan.turn
    if await is_given_up(tx, plan.outgoing, error):
        await finish_turn(tx, plan.conversation, Reason.UNDELIVERABLE)
        return
    requested = error.wait if isinstance(error, Unreachable) else None
    wait = timedelta(seconds=requested or backoff(turn.failures + 1))
    await tx.turns.record_failure(turn, tx.now + wait)
    if turn.failures >= FAILURES_BORNE:
        stuck = Phrase("fault.unsent", who=notices.visitor_link(room), cause=str(error))
        await notices.tell_of_delay(tx, room, turn.id, stuck)
