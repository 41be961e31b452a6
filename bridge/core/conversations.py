"""The state from which every decision about a conversation is made."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from bridge.core.cards import Card
from bridge.core.ids import CardId, EventId, TurnId, UserId
from bridge.core.media import MessageExtras
from bridge.core.notes import Note
from bridge.core.reasons import Reason
from bridge.core.rooms import Room, Roster
from bridge.core.rules import Mode, Rules
from bridge.core.turns import Cause, ToolUse, Turn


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
    notes_made: int = 0
    """The number of their latest note, even if it has been removed."""
    calendar: str | None = field(default=None, repr=False)
    """Its secret address."""
    first_run: str | None = None
    """The first run's questions that are left, with spaces between. The first has been asked."""

    @property
    def secrets(self) -> tuple[str, ...]:
        return self.token, self.calendar or ""


@dataclass(frozen=True, slots=True)
class PastRules:
    """What an owner had chosen, until they changed it."""

    until: datetime
    is_on: bool
    rules: Rules = field(repr=False)


@dataclass(frozen=True, slots=True)
class Waiting:
    """A visitor's message whose fate is open, or another cause for a turn."""

    number: int
    event: EventId
    text: str = field(repr=False)
    """Empty while its key is awaited."""
    sent_at: datetime
    turn: TurnId | None = None
    """The last turn to have taken it."""
    extras: MessageExtras = field(default_factory=MessageExtras)
    cause: Cause = Cause.MESSAGES
    card: CardId | None = None
    """The card on which the owner has given this word. None for all that a visitor sends."""
    is_opted_out: bool = False
    """It was written between the visitor's `!stop` and `!start`."""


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
    is_in_call: bool = False
    """The companion is in a call with the visitor, and can speak replies there."""
    is_opted_out: bool = False
    """The visitor has said `!stop`, and no `!start` since."""
    waiting: Sequence[Waiting] = ()
    """The oldest open messages."""
    turn: Turn | None = None
    """The open turn."""
    draft: Card | None = None
    """The card on which the owner has been shown its reply."""
    notes: Sequence[Note] = ()
    """Those that the visitor may hear. They are read only for a backend or a tool."""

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
        """More is waiting than the open turn answers."""
        return len(self.waiting) > len(self.messages)


@dataclass(frozen=True, slots=True)
class Rehearsal:
    """A turn that an owner only tries out. Its tools can read, but have no effect."""

    conversation: Conversation
    """With the visitor whom it stands for. The backend sees a throwaway one."""
    uses: list[ToolUse] = field(default_factory=list)


def from_visitor(messages: Sequence[Waiting]) -> list[Waiting]:
    return [each for each in messages if each.cause in (Cause.MESSAGES, Cause.SPEECH)]
