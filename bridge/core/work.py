"""The names of the queues. Each value is one ordered queue in the store, with one worker."""

from dataclasses import dataclass

from bridge.core.ids import RoomKey, UserId


@dataclass(frozen=True, slots=True)
class Converse:
    """Answer what is waiting in a conversation."""

    room: RoomKey


@dataclass(frozen=True, slots=True)
class Attend:
    """Join or leave a room."""

    room: RoomKey


@dataclass(frozen=True, slots=True)
class Obey:
    """Run a person's commands."""

    person: UserId


@dataclass(frozen=True, slots=True)
class Notify:
    """Send a person their notices."""

    person: UserId


@dataclass(frozen=True, slots=True)
class Digest:
    """Send an owner their digest: daily, and when `!away` ends."""

    person: UserId


@dataclass(frozen=True, slots=True)
class Errand:
    """Do what an owner has asked of their linked device."""

    person: UserId


@dataclass(frozen=True, slots=True)
class Listen:
    """Have the bot sync now, for a replica that does not hold it and is about to send."""

    replica: str


Work = Converse | Attend | Obey | Notify | Digest | Errand | Listen
