"""What to do about a visitor's message. In each function, the first rule that applies wins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import accumulate, takewhile

from bridge.core.cards import Approval
from bridge.core.conversations import Conversation, Waiting
from bridge.core.limits import (
    BURST_WAIT,
    LAST_WORD_WAIT,
    LOOP_WINDOW,
    MAX_BILLS,
    MAX_REPLY_LENGTH,
    MINUTE,
    Limits,
    Usage,
    utf16_length,
)
from bridge.core.reasons import Reason
from bridge.core.rules import Mode
from bridge.core.turns import FIXED_REPLIES, Cause, Turn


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


@dataclass(frozen=True, slots=True)
class Propose:
    """Show the owner the reply, as a draft."""


Decision = Proceed | Hold | Leave


def decide(
    message: Waiting, conversation: Conversation, usage: Usage, limits: Limits, now: datetime
) -> Decision:
    """Whether a message may start a turn."""
    rules = conversation.rules
    if message.cause is Cause.REDO and message in conversation.waiting[:1]:
        return Leave(Reason.WITHHELD)  # What the draft answered is gone.
    if objection := _objection(message, conversation, limits, now):
        return objection
    if message.cause is Cause.MEETING:
        return Proceed()
    if not message.text:
        return Hold(Reason.AWAITING_KEY, message.sent_at + limits.max_age)
    if utf16_length(message.text) > limits.max_length:
        return Leave(Reason.TOO_LONG)
    if message.cause is Cause.SPEECH:  # A caller waits for no grace period, and speaks often.
        hold = _backend_hold(message, conversation, limits, now)
        return hold or limit_reached(usage, limits) or Proceed()
    grace_ends = message.sent_at + rules.grace
    is_handed_over = rules.is_away(now) or any(each.card for each in conversation.waiting)
    if conversation.mode is Mode.AWAY and now < grace_ends and not is_handed_over:
        return Hold(Reason.GRACE, grace_ends)
    if message.cause is Cause.OPT_OUT:  # Its reply costs nothing.
        return _within_limits(replace(usage, monthly_limit=None), limits)
    return _backend_hold(message, conversation, limits, now) or _within_limits(usage, limits)


def _within_limits(usage: Usage, limits: Limits) -> Decision:
    if refusal := limit_reached(usage, limits):
        return refusal
    if usage.oldest_in_minute and usage.visitor_minute >= limits.visitor_per_minute:
        if usage.visitor_loop_window >= limits.visitor_per_minute * (LOOP_WINDOW / MINUTE):
            return Leave(Reason.LOOP)
        return Hold(Reason.MINUTE_LIMIT, usage.oldest_in_minute + MINUTE)
    return Proceed()


def limit_reached(usage: Usage, limits: Limits) -> Leave | None:
    """Asked before each attempt that may be billed."""
    if usage.monthly_limit:
        return Leave(usage.monthly_limit)
    if usage.owner_day >= limits.owner_per_day:
        return Leave(Reason.OWNER_DAILY_LIMIT)
    if usage.visitor_day >= limits.visitor_per_day:
        return Leave(Reason.VISITOR_DAILY_LIMIT)
    return None


def burst_hold(
    messages: Sequence[Waiting], typing_until: datetime | None, now: datetime
) -> Hold | None:
    """Let a visitor finish. `typing_until` is when they stopped, or far ahead if they have not."""
    # Typing that ends with a message was the typing of that message.
    if typing_until is None or typing_until <= min(messages[-1].sent_at + LAST_WORD_WAIT, now):
        return None
    first_new = next((each for each in messages if not each.turn), messages[-1])
    until = min(typing_until + LAST_WORD_WAIT, first_new.sent_at + BURST_WAIT)
    return Hold(Reason.TYPING, until) if now < until else None


def decide_again(
    turn: Turn, newest: Waiting, conversation: Conversation, limits: Limits, now: datetime
) -> Decision:
    """Whether a turn may go on: asked before each attempt to ask, and each attempt to send."""
    if objection := _objection(newest, conversation, limits, now):
        return objection
    if not turn.has_reply and turn.is_redacted:
        return Leave(Reason.OVERTAKEN)
    if not turn.has_reply and turn.is_billed and turn.bills >= MAX_BILLS:
        return Leave(Reason.AGENT_FAILED)
    if not turn.has_reply and (hold := _backend_hold(newest, conversation, limits, now)):
        return hold
    if turn.retry_at and now < turn.retry_at:
        return Hold(Reason.RETRYING, turn.retry_at)
    return Proceed()


def decide_draft(
    turn: Turn, conversation: Conversation, limits: Limits, now: datetime
) -> Decision | Propose:
    """Whether a reply, none of which has been sent, needs the owner's word, and has it."""
    draft = conversation.draft
    if not needs_approval(turn, conversation):
        return Leave(Reason.OVERTAKEN) if turn.is_redacted else Proceed()
    if draft and draft.approval is Approval.DROPPED:
        return Leave(Reason.DRAFT_DROPPED)
    is_redone = draft and draft.approval is Approval.REDONE
    if turn.is_redacted or conversation.is_overtaken or is_redone:
        return Leave(Reason.OVERTAKEN)
    if draft is None:
        return Propose()
    expiry = draft.created_at + limits.draft_lifetime
    if now >= expiry:
        return Leave(Reason.DRAFT_EXPIRED)
    return Hold(Reason.DRAFT_PENDING, expiry) if draft.approval is Approval.PENDING else Proceed()


def needs_approval(turn: Turn, conversation: Conversation) -> bool:
    """In draft mode; and for a message that came in draft mode, and was not read until after."""
    if turn.cause in FIXED_REPLIES:
        return False
    if any(each.cause in (Cause.REMARK, Cause.REDO) for each in conversation.messages):
        return True
    earlier = replace(
        conversation, past=[p for p in conversation.past if p.until <= turn.started_at]
    )
    then = (_as_it_was(earlier, message.sent_at) for message in conversation.messages[-1:])
    is_drafting = any(each.mode is Mode.DRAFT for each in (conversation, *then))
    return is_drafting or conversation.draft is not None


def _objection(
    message: Waiting, conversation: Conversation, limits: Limits, now: datetime
) -> Hold | Leave | None:
    """What forbids speaking at all."""
    expiry = message.sent_at + limits.max_age
    if message.cause is Cause.OPT_OUT:
        if conversation.mode is Mode.DRAFT or not conversation.is_opted_out:
            return Leave(Reason.WITHHELD)
    elif conversation.is_opted_out or message.is_opted_out:
        return Leave(Reason.OPTED_OUT)
    if message.cause is Cause.SPEECH and not conversation.is_in_call:
        return Leave(Reason.CALL_OVER)
    if now >= expiry:
        return Leave(Reason.TOO_OLD)
    if conversation.has_pending_command:  # It may be an `!off`, sent while the bridge was down.
        return Hold(Reason.COMMAND_PENDING, expiry)
    if reason := (
        conversation.misfit
        or _owners_choice(message, conversation)
        or _owners_choice(message, _as_it_was(conversation, message.sent_at))
    ):
        return Leave(reason)
    if not conversation.has_control_room:
        return Leave(Reason.NO_CONTROL_ROOM)
    if conversation.is_unsigned:
        return Hold(Reason.UNSIGNED, expiry)
    return None


def _as_it_was(conversation: Conversation, moment: datetime) -> Conversation:
    """An outage may have kept a message unread until after `!on` or `!resume`."""
    then = next((each for each in conversation.past if moment < each.until), None)
    if then is None or conversation.owner is None:
        return conversation
    owner = replace(conversation.owner, is_on=then.is_on, rules=then.rules)
    return replace(conversation, owner=owner)


def _owners_choice(message: Waiting, conversation: Conversation) -> Reason | None:
    """Times are measured against the message, so that an outage changes no answer."""
    owner, room, rules = conversation.owner, conversation.room, conversation.rules
    if owner is None:
        return Reason.NOT_ENROLLED
    if (end := room.takeover_ends(rules.takeover)) and message.sent_at < end:
        return Reason.TAKEOVER
    if not owner.is_on:
        return Reason.OFF
    if exclusion := rules.exclusion(conversation.visitor):
        return exclusion
    if rules.is_paused(conversation.visitor, message.sent_at):
        return Reason.PAUSED
    if room.pause:
        return room.pause
    if room.is_linked and conversation.roster.is_bridged and not owner.answers_bridged:
        return Reason.BRIDGED
    if conversation.mode is Mode.WATCH:
        return Reason.WATCHED
    if conversation.mode is Mode.DRAFT and message.cause is Cause.SPEECH:
        return Reason.CALL_OVER  # Speech cannot wait for approval.
    if not (message.card or rules.is_on_duty(message.sent_at)):
        return Reason.OUTSIDE_HOURS if rules.timezone else Reason.NO_ZONE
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
    """The leading messages that fit in one question, and can be answered in one thread."""
    thread = next((each for each in messages if not each.turn), messages[0]).extras.thread
    messages = list(takewhile(lambda each: each.turn or each.extras.thread == thread, messages))
    lengths = accumulate(utf16_length(each.text) + 1 for each in messages)
    return messages[: sum(length - 1 <= limits.max_length for length in lengths)]


def flaw_of_reply(text: str) -> Reason | None:
    if len(text) > MAX_REPLY_LENGTH:
        return Reason.REPLY_TOO_LONG
    return None if text.strip() else Reason.EMPTY_REPLY
