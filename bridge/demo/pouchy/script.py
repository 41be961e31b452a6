"""What stands in for the language model: a function from a turn to its outcome."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class ToolUse:
    """Pause the turn on this call. The script runs again once every call has its answer."""

    name: str
    arguments: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ToolAnswer:
    name: str
    ok: bool
    result: object


@dataclass(frozen=True, slots=True)
class Attachment:
    name: str
    mime: str
    url: str


@dataclass(frozen=True, slots=True)
class Rich:
    """A reply that is more than text. `Simulator.publish` gives addresses for its parts."""

    text: str = ""
    attachments: Sequence[Attachment] = ()
    audio_url: str | None = None
    """Follows the message, in a session with the `voice` modality."""


@dataclass(frozen=True, slots=True)
class Blocked:
    """Moderation refuses the input."""

    text: str = "I can't help with that."


@dataclass(frozen=True, slots=True)
class Failed:
    """The turn ends in an `agent_error`, and may be sent again."""


@dataclass(slots=True)
class Turn:
    """A billed turn. It enters the ledger as it starts, and gains its `reply` as it ends."""

    token: str = field(repr=False)
    session: str
    surface: str
    visitor_id: str | None
    display_name: str | None
    turn_id: str | None
    text: str
    images: Sequence[str] = ()
    instructions: str = ""
    """Those that reached the model. They guide this turn alone."""
    tools: Sequence[str] = ()
    """The names of those that were declared as it started."""
    tool_answers: list[ToolAnswer] = field(default_factory=list)
    reply: str | None = None


Outcome = str | Rich | list[ToolUse] | Blocked | Failed
Script = Callable[[Turn], Awaitable[Outcome]]


async def echo(turn: Turn) -> Outcome:
    return f"You said: {turn.text}"
