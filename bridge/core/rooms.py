"""What a room is to the bridge, and whether its members still fit that role."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from bridge.core.ids import RoomId, RoomKey, UserId
from bridge.core.reasons import Reason


class Role(StrEnum):
    UNDECIDED = "undecided"
    """Too early to tell: the person may be about to write, or to invite a visitor."""
    CONTROL = "control"
    ABANDONED = "abandoned"
    """A control room that stopped being private, or that its person left."""
    CONVERSATION = "conversation"
    IGNORED = "ignored"
    """A linked account's room that is not read: it is no direct chat, or is only offered."""
    ERASED = "erased"
    """No room at all, but what is yet to be deleted of an erased chat."""


class Presence(StrEnum):
    """Where the account stands with a room."""

    EXPECTED = "expected"
    """It replaces an upgraded room, and its invitation has yet to come."""
    OFFERED = "offered"
    """A stranger's invitation to a direct chat, which waits for the owner or `!strangers on`."""
    INVITED = "invited"
    INVITING = "inviting"
    """The bot has opened it, and has yet to invite its person."""
    JOINING = "joining"
    """Joined, but not yet seen in the sync."""
    PRESENT = "present"
    LEAVING = "leaving"
    GONE = "gone"


UNSETTLED = (Presence.INVITED, Presence.INVITING, Presence.LEAVING)
"""The room's membership lane has something to do."""
_NAMES_IN_A_TITLE = 3


@dataclass(frozen=True, slots=True)
class Room:
    key: RoomKey
    account: UserId
    id: RoomId
    role: Role
    presence: Presence
    person: UserId
    """The owner of a conversation, or the one person of a control room."""
    visitor: UserId | None
    changed_at: datetime
    pause: Reason | None = None
    successor: RoomId | None = None
    visitor_name: str | None = field(default=None, repr=False)
    owner_wrote_at: datetime | None = None
    hold: Reason | None = None
    """Why its messages were last held. In a control room: it has news that cannot be fetched."""
    profile: str | None = field(default=None, repr=False)
    """The companion's name and portrait, as the bot last set them here."""
    unread_since: datetime | None = None
    """When this linked chat was answered, if it has yet to be marked unread for that."""
    resumed_at: datetime | None = None
    awaits_person: bool = False
    """Its person, or in a conversation its visitor, has yet to join."""
    failing_since: datetime | None = None
    """Since when joining, inviting or leaving has failed."""
    retry_at: datetime | None = None
    erased_until: datetime | None = None
    """What was said up to then is forgotten, even if it is read only later."""
    knows_of_stop: bool = False
    """A reply has told the visitor of `!stop`."""

    @property
    def is_linked(self) -> bool:
        return self.account == self.person

    def takeover_ends(self, length: timedelta) -> datetime | None:
        """`length` after the owner last wrote, unless they have handed the chat back sooner."""
        if not (self.owner_wrote_at and length):
            return None
        end = self.owner_wrote_at + length
        is_resumed = self.resumed_at and self.resumed_at >= self.owner_wrote_at
        return min(end, self.resumed_at or end) if is_resumed else end


@dataclass(frozen=True, slots=True)
class Roster:
    """A room's state, as the homeserver has it."""

    joined: frozenset[UserId] = frozenset()
    invited: frozenset[UserId] = frozenset()
    former: frozenset[UserId] = frozenset()
    names: Mapping[UserId, str] = field(default_factory=dict, repr=False)
    is_closed: bool = False
    """Nobody can join or read it uninvited."""
    is_encrypted: bool = False
    is_direct: bool = False
    """Someone was invited to it as to a direct chat."""
    services: frozenset[UserId] = frozenset()
    """Members that the room declares to be a bridge's machinery, not people."""
    is_bridged: bool = False
    bridge_bots: frozenset[UserId] = frozenset()
    """Members that the room declares to run a bridge. They share the keys of its users."""
    rotation_millis: int = 0
    rotation_messages: int = 0
    """How long, and for how many messages, a room key may be used. 0 if the room does not say."""
    predecessor: RoomId | None = None
    successor: RoomId | None = None
    name: str = field(default="", repr=False)
    inviters: Mapping[UserId, UserId] = field(default_factory=dict)
    """Whose invitation each member has accepted, where the homeserver says so."""

    @property
    def members(self) -> frozenset[UserId]:
        return self.joined | self.invited

    def name_of(self, user: UserId) -> str:
        return self.names.get(user) or user[1:].partition(":")[0]

    def title(self, room: Room) -> str:
        """What its person's client calls it: its name, or else those of the others there."""
        names = sorted(map(self.name_of, self.guests(room) or self.members - {room.person}))
        more = ["…"] if len(names) > _NAMES_IN_A_TITLE else []
        return self.name or ", ".join(names[:_NAMES_IN_A_TITLE] + more)

    def guests(self, room: Room) -> frozenset[UserId]:
        # Any member may declare a service, so that counts only where the owner allows bridges.
        services = self.services if room.is_linked else frozenset()
        return self.members - services - {room.account, room.person}

    def is_private(self, room: Room) -> bool:
        """Whether the room has never been open to anyone but its account and its person."""
        return self.is_closed and self.members | self.former <= {room.account, room.person}


def misfit(room: Room, roster: Roster) -> Reason | None:
    """Why the room is no place for its owner's companion to speak, if it is not."""
    guests = roster.guests(room)
    if room.account not in roster.joined:
        return Reason.UNLINKED if room.is_linked else Reason.REMOVED
    if room.person not in roster.joined:
        return Reason.OWNER_LEFT
    if len(guests) > 1:
        return Reason.CROWDED
    if guests != {room.visitor}:
        return Reason.VISITOR_LEFT
    return None
