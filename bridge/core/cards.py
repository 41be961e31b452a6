"""A card is a notice that waits for its owner's word. They reply or react to it, or name it."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from bridge.core.ids import CardId, RoomKey, TurnId
from bridge.core.reasons import Reason


class CardKind(StrEnum):
    DRAFT = "draft"


class Approval(StrEnum):
    """The owner's word on a card, or on a request to pair."""

    PENDING = "pending"
    APPROVED = "approved"
    REWRITTEN = "rewritten"
    DROPPED = "dropped"


@dataclass(frozen=True, slots=True)
class Card:
    id: CardId
    kind: CardKind
    number: int
    """What its owner calls it in a command."""
    room: RoomKey
    turn: TurnId
    """The turn that made it."""
    created_at: datetime
    approval: Approval = Approval.PENDING
    outcome: Reason | None = None
    """None until it is closed."""
