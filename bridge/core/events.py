"""What happens in a room, as far as the bridge cares."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from bridge.core.devices import Device, Trust
from bridge.core.ids import EventId, RoomId, UserId
from bridge.core.media import Attachment, MessageExtras
from bridge.core.rooms import Roster
from bridge.core.vault import Changes, Vault
from bridge.core.wire import Json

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
    was_encrypted: bool = False
    reply_to: EventId | None = None
    extras: MessageExtras = field(default_factory=MessageExtras)
    is_marked: bool = False
    """A companion's reply."""
    is_attachment: bool = False
    """Its text only describes it."""
    dated: datetime | None = None
    """When it claims to have been sent. A bridge gives what it imports its original date."""
    caption: str = field(default="", repr=False)
    """An attachment's."""
    document: Attachment | None = None
    """A file that is no picture, sound or video. Only an owner's is ever opened, as a note."""


@dataclass(frozen=True, slots=True)
class Edit:
    message: Message
    """The edit itself, with the new text."""
    target: EventId


@dataclass(frozen=True, slots=True)
class Redaction:
    target: EventId


@dataclass(frozen=True, slots=True)
class Reaction:
    id: EventId
    sender: UserId
    target: EventId
    key: str
    sent_at: datetime


@dataclass(frozen=True, slots=True)
class Signal:
    """An event of a call. The line that it belongs to reads its content."""

    id: EventId
    sender: UserId
    sent_at: datetime
    kind: str
    content: Json = field(repr=False)
    was_encrypted: bool = False
    state_key: str | None = None
    device_key: str | None = None
    """The Curve25519 key of the device that sent it by Olm. None for an event of the room."""


@dataclass(frozen=True, slots=True)
class Call:
    """Someone rang, or picked up."""

    id: EventId
    sender: UserId
    sent_at: datetime
    is_ringing: bool = True
    signal: Signal | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Departure:
    member: UserId


@dataclass(frozen=True, slots=True)
class Echo:
    """Something that this account sent through the bridge, come back in the timeline."""

    id: EventId
    part: str
    answers: tuple[EventId, ...]


class Withheld(StrEnum):
    """Why a sender's client says that it gives us no key."""

    UNVERIFIED = "unverified"
    BLOCKED = "blocked"
    NO_CHANNEL = "no_channel"
    REFUSED = "refused"


@dataclass(frozen=True, slots=True)
class Locked:
    """An encrypted event whose key has not come. If it stays away, this comes again, overdue."""

    id: EventId
    sender: UserId
    sent_at: datetime
    key: str
    """A short name for the missing key."""
    is_talk: bool
    """As far as one can tell from outside: it is no edit, reaction or companion's reply."""
    is_overdue: bool = False
    withheld: Withheld | None = None


@dataclass(frozen=True, slots=True)
class Unlocked:
    """What a `Locked` event turned out to be; None if it is of no use to the bridge."""

    id: EventId
    event: "Event | None"


@dataclass(frozen=True, slots=True)
class PassedOver:
    """A message that was not read, since its room is no direct chat."""

    sender: UserId
    sent_at: datetime


Event = (
    Message
    | Edit
    | Redaction
    | Reaction
    | Call
    | Signal
    | Departure
    | Echo
    | Locked
    | Unlocked
    | PassedOver
)


@dataclass(frozen=True, slots=True)
class Invitation:
    room: RoomId
    inviter: UserId
    is_direct: bool = False
    is_accepted: bool = False
    """The account has joined already."""


@dataclass(frozen=True, slots=True)
class Activity:
    """What happened in one room next, in order."""

    room: RoomId
    roster: Roster
    events: Sequence[Event]
    state_changed: bool
    typing: frozenset[UserId] | None = None
    """Who is typing, if that has changed."""
    has_loss: bool = False
    """The room's gap closes with this, and part of it could not be read."""


@dataclass(frozen=True, slots=True)
class Batch:
    """One answer of `/sync`."""

    device: Device
    cursor: str
    vault: Vault
    """What is unsaved in it must commit with the cursor."""
    staged: Changes
    """Further records for the vault, which may commit with this batch alone."""
    trust: Trust
    invitations: Sequence[Invitation] = ()
    activities: Sequence[Activity] = ()
    left: Sequence[RoomId] = ()
    unread: Sequence[RoomId] = ()
    """Rooms whose gap has opened or moved on, and is still open. A later batch has the rest."""
    stuck: Sequence[RoomId] = ()
    """Those of them that have now failed for so long that their person should hear of it."""
    signals: Sequence[tuple[RoomId, Signal]] = ()
    """Those that came by Olm, each with the room that it names. They are never stored."""
    has_events: bool = True
    """Ignored ones too: replayed after a restart, they might be judged otherwise."""
