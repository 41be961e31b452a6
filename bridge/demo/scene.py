"""What the terminal chat needs of Matrix, whichever way the people and the bridge meet there."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Protocol

from bridge.core.ids import EventId


class DemoError(Exception):
    """The demo cannot go on. The message says why."""


class NotSent(Exception):
    """The homeserver did not take a message."""


class Voice(Enum):
    VISITOR = auto()
    OWNER = auto()
    OWNER_TO_BOT = auto()
    COMPANION = auto()
    BOT = auto()


@dataclass(frozen=True, slots=True)
class Line:
    """A message, as someone's client shows it."""

    id: EventId
    voice: Voice
    speaker: str
    text: str = field(repr=False)
    private_to: str | None = None
    """Whose control room it is in, if it is not in the chat."""
    answers: tuple[EventId, ...] = ()
    is_encrypted: bool = True


class Audience(Protocol):
    def hear(self, line: Line) -> None: ...

    def see_typing(self, is_typing: bool) -> None: ...


class Scene(Protocol):
    async def say(self, voice: Voice, text: str) -> EventId:
        """Speak as one of the people, or raise `NotSent`."""

    async def react_to_draft(self, key: str) -> EventId:
        """React to the latest draft as the owner, or raise `NotSent`."""

    async def follow(self, audience: Audience) -> None:
        """Report each new line and the companion's typing, until cancelled."""
