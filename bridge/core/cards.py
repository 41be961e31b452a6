"""A card is a notice that waits for its owner's word. They reply or react to it, or name it."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from bridge.core.ids import CardId, RoomKey, TurnId
from bridge.core.reasons import Reason


class CardKind(StrEnum):
    DRAFT = "draft"
    QUESTION = "question"
    """The companion asks its owner something, for a visitor."""
    NOTIFICATION = "notification"
    """The companion calls for its owner, and expects no answer."""
    NOTE_OFFER = "note_offer"
    """The bot offers to keep an answer as a note."""
    MEETING = "meeting"
    COMMANDS = "commands"
    """What the bot has made of an owner's sentence."""


class Approval(StrEnum):
    """The owner's word on a card, or on a request to pair."""

    PENDING = "pending"
    APPROVED = "approved"
    REWRITTEN = "rewritten"
    REDONE = "redone"
    DROPPED = "dropped"


@dataclass(frozen=True, slots=True)
class Card:
    id: CardId
    kind: CardKind
    number: int
    """What its owner calls it in a command."""
    room: RoomKey
    """The chat that it is about, or else the control room."""
    turn: TurnId
    """The turn that made it. Empty if none did."""
    created_at: datetime
    approval: Approval = Approval.PENDING
    outcome: Reason | None = None
    """None until it is closed."""
    text: str | None = field(default=None, repr=False)
    """What it asks, in a form that is up to its kind. It is erased when the card closes."""
