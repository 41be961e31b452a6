"""What an attempt at a turn comes to, and recording that."""

from dataclasses import dataclass, field

import structlog

from bridge import metrics
from bridge.companions.errors import CompanionError
from bridge.companions.protocol import Checkpoint, Reply
from bridge.core.decide import flaw_of_reply
from bridge.core.limits import MAX_REPLY_LENGTH
from bridge.core.media import MAX_FILES_PER_REPLY
from bridge.core.names import tidy_name
from bridge.core.reasons import Reason
from bridge.relay import notices
from bridge.relay.turns.failures import (
    record_failure,
    was_last_attempt,
)
from bridge.relay.turns.finish import finish_turn
from bridge.relay.turns.plan import Ask
from bridge.relay.turns.replies import Parts, summary
from bridge.store import Transaction
from bridge.texts import Phrase, Quotation

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Answer:
    reply: Reply
    parts: Parts = field(repr=False)
    """Its events, ready to be sent."""


@dataclass(frozen=True, slots=True)
class Spoken:
    heard: str = field(repr=False)
    """As much of the reply as was said before the caller broke in, or the call ended."""
    failure: CompanionError | Reason | None = None
    checkpoint: Checkpoint | None = field(default=None, repr=False)


Result = Answer | Spoken | CompanionError


async def record_result(plan: Ask, result: Result, tx: Transaction) -> None:
    room, turn = plan.conversation.room, plan.turn
    await tx.ledger.add(plan.month, plan.spender, plan.meter.correction)
    if isinstance(result, Spoken):
        await _record_spoken(tx, plan, result)
        return
    if isinstance(result, CompanionError):
        if outcome := await record_failure(tx, plan.chat, turn, result):
            await finish_turn(tx, plan.conversation, outcome)
        is_given_up = outcome or await was_last_attempt(tx, plan.chat)
        if is_given_up and result.reason and await tx.owners.get(room.person):
            who, reason = notices.visitor_link(room), Quotation(result.reason)
            said = Phrase("companion.reason_in_chat", who=who, reason=reason)
            await notices.tell(tx, room.person, said, chat=room.key)
        return
    reply, text = result.reply, summary(result.reply)
    if flaw := flaw_of_reply(text):
        if (current := await tx.turns.open_in(room.key)) and current.is_redacted:
            return  # It was cut short, and the next plan begins another.
        if text:  # A backend with a memory has to hear that it went unsent.
            await tx.turns.record_reply(turn, text[:MAX_REPLY_LENGTH])
        await finish_turn(tx, plan.conversation, flaw)
    elif await tx.turns.record_reply(turn, text):
        await tx.outbox.add_reply(room.key, turn.id, result.parts, tx.now)
        if reply.checkpoint:
            await tx.rooms.save_checkpoint(room.key, reply.checkpoint)
    else:
        return  # The chat has been erased meanwhile.
    if reply.lost_files:
        names = ", ".join(map(tidy_name, reply.lost_files[:MAX_FILES_PER_REPLY]))
        lost = Phrase("companion.lost_files", who=notices.visitor_link(room), names=names)
        await notices.tell(tx, room.person, lost, chat=room.key)


async def _record_spoken(tx: Transaction, plan: Ask, spoken: Spoken) -> None:
    """If the caller has heard nothing, their words stay open, to be answered with their next."""
    outcome, failure = Reason.OVERTAKEN, spoken.failure
    if isinstance(failure, CompanionError):
        metrics.TURN_FAILURES.labels(failure.kind).inc()
        log.warning("turn failed", turn=plan.turn.id, cause=str(failure))
        outcome = await record_failure(tx, plan.chat, plan.turn, failure) or Reason.AGENT_FAILED
    elif failure:
        outcome = failure
    if spoken.heard and await tx.turns.record_reply(plan.turn, spoken.heard):
        outcome = Reason.ANSWERED
    if spoken.checkpoint and await tx.turns.open_in(plan.turn.room):
        await tx.rooms.save_checkpoint(plan.turn.room, spoken.checkpoint)
    await finish_turn(tx, plan.conversation, outcome)
