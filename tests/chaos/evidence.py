"""All that the checker may see: the rooms, as people read them, and the backends' records."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from bridge.demo.pouchy import Turn


@dataclass(frozen=True)
class Conversation:
    number: int
    room: str
    visitor: str
    owner: str
    control_room: str
    speaker: str
    """In whose name the replies are due: the bot's, or a linked owner's."""
    token: str


@dataclass(frozen=True)
class Post:
    sender: str
    text: str | None
    """None if the reader cannot decrypt it. A reaction's is its emoji."""
    is_plaintext: bool
    at: float
    arrived: float
    """At the homeserver where the bridge reads this room. Federation may take its time."""
    id: str = ""
    about: str | None = None
    """The post that it is a reaction to."""
    room_key: str | None = None


@dataclass(frozen=True)
class Timeline:
    is_encrypted: bool
    posts: Sequence[Post]


@dataclass(frozen=True)
class Request:
    """All that a backend read, and for whom."""

    token: str
    visitor_name: str
    text: str


@dataclass(frozen=True)
class Bill:
    messages: tuple
    owners_words: str
    turn: Turn | None
    """None from the model, which knows no turns."""
    at: float


@dataclass(frozen=True)
class Restore:
    backed_up: float
    stopped: float


@dataclass(frozen=True)
class Evidence:
    conversations: Sequence[Conversation]
    rooms: Mapping[str, Timeline]
    """Every room that anybody is in, control rooms included."""
    bills: Sequence[Bill] = ()
    expired: Collection[str] = ()
    """The sessions that Pouchy no longer knows."""
    requests: Sequence[Request] = ()
    questions: Mapping[tuple, float] = field(default_factory=dict)
    """When the companion was told that each had been put to the owner."""
    restores: Sequence[Restore] = ()
