"""The names of the queues. Each value is one ordered queue in the store, with one worker."""

from dataclasses import dataclass

from bridge.core.ids import RoomKey, UserId


@dataclass(frozen=True, slots=True)
class ConversationLane:
    """Answer what is waiting in a conversation."""

    room: RoomKey


@dataclass(frozen=True, slots=True)
class CallLane:
    """Report a call that no process is holding any more."""

    room: RoomKey


@dataclass(frozen=True, slots=True)
class MembershipLane:
    """Join or leave a room, or invite its person."""

    room: RoomKey


@dataclass(frozen=True, slots=True)
class CommandLane:
    """Run a person's commands."""

    person: UserId


@dataclass(frozen=True, slots=True)
class SlowCommandLane:
    """Run commands that wait for a model or a file, so that they hold up no others and no chat."""

    person: UserId


@dataclass(frozen=True, slots=True)
class NoticeLane:
    """Send a person their notices."""

    person: UserId


@dataclass(frozen=True, slots=True)
class DigestLane:
    """Send an owner their digest: daily, and when `!away` ends."""

    person: UserId


@dataclass(frozen=True, slots=True)
class ErasureLane:
    """Delete what is left of an owner's erased chats."""

    person: UserId


@dataclass(frozen=True, slots=True)
class VerificationLane:
    """Do what an owner has asked of their linked device."""

    person: UserId


@dataclass(frozen=True, slots=True)
class GrantLane:
    """Wait for an owner to approve the code that links them."""

    person: UserId


@dataclass(frozen=True, slots=True)
class SyncRequestLane:
    """Have the bot sync now, for a replica that does not hold it and is about to send."""

    replica: str


Lane = (
    ConversationLane
    | CallLane
    | MembershipLane
    | CommandLane
    | SlowCommandLane
    | NoticeLane
    | DigestLane
    | ErasureLane
    | VerificationLane
    | GrantLane
    | SyncRequestLane
)
