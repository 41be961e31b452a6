"""What happens in a room, as far as the bridge cares."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from bridge.core.ids import EventId, RoomId, UserId
from bridge.core.rooms import Roster

ON_BEHALF_OF = "dailiao.on_behalf_of"
"""Content key of every reply: the owner for whom it speaks."""
ANSWERS = "dailiao.answers"
"""Content key of every reply: the events that it answers."""
PART = "dailiao.part"
"""Content key of all that the bridge sends: its transaction id, which outlives the device."""


@dataclass(frozen=True, slots=True)
class Message:
    id: EventId
    sender: UserId
    text: str = field(repr=False)
    sent_at: datetime
    is_automated: bool = False
    """A notice, or a companion's reply."""


@dataclass(frozen=True, slots=True)
class Edit:
    message: Message
    """The edit itself, with the new text."""
    target: EventId


@dataclass(frozen=True, slots=True)
class Redaction:
    target: EventId


@dataclass(frozen=True, slots=True)
class Echo:
    """Something that this account sent through the bridge, come back in the timeline."""

    id: EventId
    part: str
    answers: tuple[EventId, ...]


Event = Message | Edit | Redaction | Echo


@dataclass(frozen=True, slots=True)
class Invitation:
    room: RoomId
    inviter: UserId


@dataclass(frozen=True, slots=True)
class Activity:
    """What happened in one room since the last cursor, with no gap."""

    room: RoomId
    roster: Roster
    events: Sequence[Event]
    state_changed: bool


@dataclass(frozen=True, slots=True)
class Batch:
    """One answer of `/sync`."""

    cursor: str
    invitations: Sequence[Invitation] = ()
    activities: Sequence[Activity] = ()
    left: Sequence[RoomId] = ()
