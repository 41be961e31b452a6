"""A turn is one request to the companion. It has a cause, and ends with an outcome."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from bridge.core.ids import RoomKey, TurnId
from bridge.core.reasons import Reason


class Cause(StrEnum):
    """Why a row is in the inbox, or why a turn began."""

    MESSAGES = "messages"
    """The visitor has written."""
    REDRAFT = "redraft"
    """The visitor has overtaken a draft, or edited what it answers."""
    ANSWER = "answer"
    """The owner has answered the companion's question."""
    REMARK = "remark"
    """The owner has replied to a notification. They may not mean the visitor to hear it."""
    REDO = "redo"
    """The owner wants a draft rewritten."""
    MEETING = "meeting"
    """The owner has confirmed or declined a meeting."""
    OPT_OUT = "opt_out"
    """The visitor has said `!stop`."""
    SPEECH = "speech"
    """The visitor has spoken in a call, so the reply is spoken too."""


FIXED_REPLIES = (Cause.MEETING, Cause.OPT_OUT)
"""The row's text is itself the reply, so no backend is asked."""


@dataclass(frozen=True, slots=True)
class Turn:
    id: TurnId
    room: RoomKey
    started_at: datetime
    cause: Cause = Cause.MESSAGES
    server: str | None = None
    """The `base_url` that was asked. None where version 0.1.0 did not record it."""
    has_reply: bool = False
    failures: int = 0
    retry_at: datetime | None = None
    reply: str | None = field(default=None, repr=False)
    own_text: str | None = field(default=None, repr=False)
    """What the owner sent in the reply's place."""
    outcome: Reason | None = None
    bills: int = 1
    """How many of its attempts count against the limits."""
    is_billed: bool = False
    """Its last attempt may have been billed, so that another would be billed again."""
    is_redacted: bool = False
    """Its reply may repeat words or a note that were taken back, so no backend gets it again."""
    restarts: int = 0
    """How many new processes have taken it up since an attempt last came to an end."""
    notes: frozenset[int] = frozenset()
    """The numbers of the notes that it had before it."""

    @property
    def was_delivered(self) -> bool:
        return self.outcome is Reason.ANSWERED and self.own_text is None


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    """Unique in its conversation, and the same when a turn is asked again."""
    name: str
    arguments: Mapping[str, object] = field(repr=False)


@dataclass(frozen=True, slots=True)
class ToolResult:
    ok: bool
    text: str = field(repr=False)
    ends_turn: bool = False
    """No reply will be sent, so the model need not be asked again."""
    notes: frozenset[int] = frozenset()
    """The numbers of the notes that it quotes."""


@dataclass(frozen=True, slots=True)
class ToolUse:
    call: ToolCall
    result: ToolResult
