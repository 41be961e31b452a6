"""What to do about a visitor's message. In each function, the first rule that applies wins."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate

from bridge.core.conversations import Conversation, Turn, Waiting
from bridge.core.limits import LOOP_WINDOW, MAX_REPLY_LENGTH, MINUTE, Limits, Usage, utf16_length
from bridge.core.reasons import Reason


@dataclass(frozen=True, slots=True)
class Proceed:
    pass


@dataclass(frozen=True, slots=True)
class Hold:
    """Decide again at `until`, or sooner if something changes."""

    reason: Reason
    until: datetime


@dataclass(frozen=True, slots=True)
class Leave:
    """Leave it to the owner, and tell them."""

    reason: Reason


Decision = Proceed | Hold | Leave


def decide(
    message: Waiting, conversation: Conversation, usage: Usage, limits: Limits, now: datetime
) -> Decision:
    """Whether a message may start a turn."""
    if objection := _objection(message, conversation, limits, now):
        return objection
    if not message.text:
        return Hold(Reason.AWAITING_KEY, message.sent_at + limits.max_age)
    if utf16_length(message.text) > limits.max_length:
        return Leave(Reason.TOO_LONG)
    if hold := _backend_hold(message, conversation, limits, now):
        return hold
    if usage.owner_day >= limits.owner_per_day:
        return Leave(Reason.OWNER_DAILY_LIMIT)
    if usage.visitor_day >= limits.visitor_per_day:
        return Leave(Reason.VISITOR_DAILY_LIMIT)
    if usage.oldest_in_minute and usage.visitor_minute >= limits.visitor_per_minute:
        if usage.visitor_loop_window >= limits.visitor_per_minute * (LOOP_WINDOW / MINUTE):
            return Leave(Reason.LOOP)
        return Hold(Reason.MINUTE_LIMIT, usage.oldest_in_minute + MINUTE)
    return Proceed()


def decide_again(
    turn: Turn, newest: Waiting, conversation: Conversation, limits: Limits, now: datetime
) -> Decision:
    """Whether a turn may go on: asked before each attempt to ask, and each attempt to send."""
    if objection := _objection(newest, conversation, limits, now):
        return objection
    if not turn.has_reply and (hold := _backend_hold(newest, conversation, limits, now)):
        return hold
    if turn.retry_at and now < turn.retry_at:
        return Hold(Reason.RETRYING, turn.retry_at)
    return Proceed()


def _objection(
    message: Waiting, conversation: Conversation, limits: Limits, now: datetime
) -> Hold | Leave | None:
    """What forbids speaking at all."""
    expiry = message.sent_at + limits.max_age
    if now >= expiry:
        return Leave(Reason.TOO_OLD)
    if conversation.has_pending_command:  # It may be an `!off`, sent while the bridge was down.
        return Hold(Reason.COMMAND_PENDING, expiry)
    if conversation.misfit:
        return Leave(conversation.misfit)
    if conversation.owner is None:
        return Leave(Reason.NOT_ENROLLED)
    if not conversation.owner.is_on:
        return Leave(Reason.OFF)
    if conversation.room.pause:
        return Leave(conversation.room.pause)
    is_bridged = conversation.room.is_linked and conversation.roster.is_bridged
    if is_bridged and not conversation.owner.answers_bridged:
        return Leave(Reason.BRIDGED)
    if conversation.is_unsigned:
        return Hold(Reason.UNSIGNED, expiry)
    return None


def _backend_hold(
    message: Waiting, conversation: Conversation, limits: Limits, now: datetime
) -> Hold | None:
    owner = conversation.owner
    if owner and owner.fault:
        return Hold(owner.fault, message.sent_at + limits.max_age)
    if owner and owner.held_until and now < owner.held_until:
        return Hold(Reason.RATE_LIMITED, owner.held_until)
    return None


def one_turn(messages: Sequence[Waiting], limits: Limits) -> Sequence[Waiting]:
    """The leading messages that fit in one question."""
    lengths = accumulate(utf16_length(message.text) + 1 for message in messages)
    return messages[: sum(length - 1 <= limits.max_length for length in lengths)]


def question_text(messages: Sequence[Waiting]) -> str:
    return "\n".join(message.text for message in messages)


def flaw_of_reply(text: str) -> Reason | None:
    if len(text) > MAX_REPLY_LENGTH:
        return Reason.REPLY_TOO_LONG
    return None if text.strip() else Reason.EMPTY_REPLY
