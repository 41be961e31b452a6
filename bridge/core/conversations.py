"""The state from which every decision about a conversation is made."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from bridge.core.cards import Card
from bridge.core.ids import EventId, TurnId, UserId
from bridge.core.media import MessageExtras
from bridge.core.reasons import Reason
from bridge.core.rooms import Room, Roster
from bridge.core.rules import Mode, Rules
from bridge.core.turns import Turn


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
    rules: Rules = field(default_factory=Rules, repr=False)
    digested_at: datetime | None = None
    companion_name: str | None = field(default=None, repr=False)
    portrait_url: str | None = None
    away_since: datetime | None = None
    """The start of an `!away` whose digest is yet to come."""
    origin: str | None = None
    """Where the backend was when the token was given."""
    changed_at: datetime | None = None
    """The end of the last of their `PastRules`."""
    barred_at: datetime | None = None
    """Since when the operator no longer admits them."""
    is_restored: bool = False
    """The store has been restored, and they have yet to hear of it."""


@dataclass(frozen=True, slots=True)
class PastRules:
    """What an owner had chosen, until they changed it."""

    until: datetime
    is_on: bool
    rules: Rules = field(repr=False)


@dataclass(frozen=True, slots=True)
class Waiting:
    """A visitor's message whose fate is open."""

    number: int
    event: EventId
    text: str = field(repr=False)
    """Empty while its key is awaited."""
    sent_at: datetime
    turn: TurnId | None = None
    """The last turn to have taken it."""
    extras: MessageExtras = field(default_factory=MessageExtras)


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
    has_control_room: bool = True
    past: Sequence[PastRules] = ()
    """Those that ended after its oldest open message was sent, the oldest first."""
    language: str | None = None
    """The owner's, if they have chosen one."""
    has_retractions: bool = False
    waiting: Sequence[Waiting] = ()
    """The oldest open messages. Those of the open turn come first."""
    turn: Turn | None = None
    """The open turn."""
    draft: Card | None = None
    """The card on which the owner has been shown its reply."""

    @property
    def rules(self) -> Rules:
        return self.owner.rules if self.owner else Rules()

    @property
    def mode(self) -> Mode:
        return self.rules.mode_for(self.visitor)

    @property
    def messages(self) -> list[Waiting]:
        """Those that the open turn answers."""
        return [each for each in self.waiting if self.turn and each.turn == self.turn.id]

    @property
    def is_overtaken(self) -> bool:
        """The visitor has written more than the open turn answers."""
        return len(self.waiting) > len(self.messages)
