"""Whether the companion may take a call, and go on with it."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum

from bridge.core.conversations import Conversation, Waiting
from bridge.core.decide import Decision, Leave, decide
from bridge.core.ids import EventId, RoomKey
from bridge.core.limits import Limits, Usage
from bridge.core.reasons import Reason
from bridge.core.turns import Cause

USUAL_WAIT = timedelta(seconds=20)
LONGEST_WAIT = timedelta(seconds=45)
"""A legacy call rings for a minute, and connecting takes some of that."""


class Ending(StrEnum):
    """Why a call is over for the bridge, whether or not it had picked up."""

    CALLER_LEFT = "caller_left"
    OWNER_CAME = "owner_came"
    """They answered, declined, joined or wrote."""
    RULES = "rules"
    SILENCE = "silence"
    TOO_LONG = "too_long"
    BUSY = "busy"
    """This process has all the calls that it may."""
    NO_VOICE = "no_voice"
    """Nothing is set up to speak with."""
    VOICE_FAILED = "voice_failed"
    LINE_FAILED = "line_failed"
    BRIDGE_STOPPED = "bridge_stopped"


@dataclass(frozen=True, slots=True)
class CallRecord:
    room: RoomKey
    event: EventId
    """The ring."""
    rang_at: datetime
    answered_at: datetime | None = None


def decide_call(
    rang_at: datetime, conversation: Conversation, usage: Usage, limits: Limits, now: datetime
) -> Decision:
    """The rules that decide a message decide a call: both when it rang, and at this moment."""
    room = conversation.room
    if room.owner_wrote_at and room.owner_wrote_at >= rang_at:
        return Leave(Reason.OWNER_WROTE)
    if conversation.rules.calls_wait is None or not room.is_linked:
        return Leave(Reason.CALL)
    if conversation.turn and conversation.turn.cause is Cause.SPEECH:
        usage = Usage()  # It was within the limits when it began, so it is heard out.
    words = Waiting(0, EventId(""), "…", rang_at, cause=Cause.SPEECH)
    conversation = replace(conversation, is_in_call=True)
    then = decide(words, conversation, usage, limits, now)
    at_present = decide(replace(words, sent_at=now), conversation, usage, limits, now)
    return then if isinstance(then, Leave) else at_present
