"""A model that listens and speaks for itself, as a call sees it, whoever provides it."""

from dataclasses import dataclass, field
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Interrupted:
    """The caller has spoken over every reply that has begun."""


@dataclass(frozen=True, slots=True)
class CallerSpoke:
    """The words are still to come, perhaps after the reply to them."""

    utterance: str


@dataclass(frozen=True, slots=True)
class CallerSaid:
    utterance: str
    words: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class ReplySound:
    reply: str
    data: bytes = field(repr=False)
    rate: int | None
    """Of mono PCM16. None for a whole file."""


@dataclass(frozen=True, slots=True)
class ReplyWords:
    reply: str
    words: str = field(repr=False)
    replaces: bool = False
    """These are all of its words, and not just the next."""


@dataclass(frozen=True, slots=True)
class ReplyDone:
    """No more of it will come. Its sound may still be playing."""

    reply: str


@dataclass(frozen=True, slots=True)
class ReplyCorrected:
    """How far the provider says that an interrupted reply got."""

    reply: str
    words: str = field(repr=False)


ReplyEvent = ReplySound | ReplyWords | ReplyDone | ReplyCorrected
Event = Interrupted | CallerSpoke | CallerSaid | ReplyEvent


class LiveSession(Protocol):
    """Its methods raise only the errors of `bridge.companions.errors`."""

    @property
    def rate(self) -> int:
        """Of the mono PCM16 that it takes."""

    @property
    def reports_interruptions_late(self) -> bool:
        """It says so only once the caller has finished."""

    async def next_event(self) -> Event | None:
        """None once the provider has hung up."""

    async def send(self, pcm: bytes, *, is_speech: bool) -> None:
        """20 ms of the caller."""

    async def truncate(self, reply: str, seconds: float) -> None:
        """The caller has heard only so much of this reply."""
