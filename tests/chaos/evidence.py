"""All that the checker may see: the rooms, as people read them, and the simulator's ledger."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from bridge.demo.pouchy import Turn


@dataclass(frozen=True)
class Conversation:
    number: int
    room: str
    visitor: str
    speaker: str
    """In whose name the replies are due: the bot's, or a linked owner's."""
    token: str


@dataclass(frozen=True)
class Post:
    sender: str
    text: str | None
    """None if the reader cannot decrypt it."""
    is_plaintext: bool
    at: float


@dataclass(frozen=True)
class Timeline:
    is_encrypted: bool
    posts: Sequence[Post]


@dataclass(frozen=True)
class Bill:
    turn: Turn
    at: float


@dataclass(frozen=True)
class Evidence:
    conversations: Sequence[Conversation]
    rooms: Mapping[str, Timeline]
    """Every room that anybody is in, control rooms included."""
    bills: Sequence[Bill]
    expired: Collection[str]
    """The sessions that the simulator no longer knows."""
