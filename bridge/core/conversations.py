"""The state from which every decision about a conversation is made."""

from dataclasses import dataclass, field
from datetime import datetime

from bridge.core.ids import EventId, TurnId, UserId
from bridge.core.reasons import Reason
from bridge.core.rooms import Room, Roster


@dataclass(frozen=True, slots=True)
class Owner:
    id: UserId
    backend: str
    token: str = field(repr=False)
    can_pair: bool = False
    is_on: bool = True
    fault: Reason | None = None
    """Why the backend refuses this owner, until they act."""
    held_until: datetime | None = None
    """The end of the backend's rate limit."""
    answers_strangers: bool = False
    answers_bridged: bool = False


@dataclass(frozen=True, slots=True)
class Conversation:
    room: Room
    roster: Roster
    visitor: UserId
    owner: Owner | None
    misfit: Reason | None = None
    has_pending_command: bool = False
    is_unsigned: bool = False
    """It is encrypted, and the linked device still lacks its owner's signature."""


@dataclass(frozen=True, slots=True)
class Waiting:
    """A visitor's message whose fate is open."""

    number: int
    event: EventId
    text: str = field(repr=False)
    """Empty while its key is awaited."""
    sent_at: datetime
    turn: TurnId | None = None


@dataclass(frozen=True, slots=True)
class Turn:
    id: TurnId
    started_at: datetime
    has_reply: bool = False
    failures: int = 0
    retry_at: datetime | None = None
