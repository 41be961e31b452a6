"""What a line, a voice and the audio between them offer one another."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from bridge.config import Config
from bridge.core.calls import Ending
from bridge.core.events import Signal
from bridge.core.rooms import Room
from bridge.matrix.account import Account

FRAME_SECONDS = 0.02


class CallEnded(Exception):
    """The cause is for the log and the owner, so it holds no address and nobody's words."""

    def __init__(self, ending: Ending, cause: str = "") -> None:
        super().__init__(cause)
        self.ending = ending


@dataclass(frozen=True, slots=True)
class Frame:
    """20 ms from the far side, as mono PCM16."""

    pcm: bytes = field(repr=False)
    is_speech: bool


@dataclass(frozen=True, slots=True)
class Sound:
    data: bytes = field(repr=False)
    rate: int | None = None
    """Of mono PCM16. None for a whole file, such as WAV, Ogg or MP3."""


@dataclass(frozen=True, slots=True)
class Played:
    seconds: float
    """How much of a sound has gone out."""
    of_seconds: float

    @property
    def is_whole(self) -> bool:
        return self.seconds >= self.of_seconds


class Audio(Protocol):
    """A media process, as the bridge sees it."""

    @property
    def silent_seconds(self) -> float:
        """Since either side last spoke."""

    def listen(self, rate: int) -> AsyncIterator[Frame]:
        """For one listener, from now on. A slow one loses the oldest. It ends with the media."""

    def play(self, sound: Sound) -> asyncio.Future[Played]:
        """Sounds go out in order, with no gap. Each future gets a result, whatever happens."""

    def hush(self) -> None:
        """Stop what is playing, and drop what waits."""


@dataclass(frozen=True, slots=True)
class Ring:
    """What a line begins with."""

    signal: Signal
    room: Room
    account: Account
    config: Config


class Line(Protocol):
    """One call's signalling. It sends nothing until `answered`, and never rejects."""

    @property
    def rings_until(self) -> datetime: ...

    def take(self, signal: Signal) -> None:
        """Each later signal of the room, in order. It may be anyone's, and of any call."""

    async def ended(self) -> CallEnded:
        """Wait until the caller has gone, the owner has come, or the media has failed."""

    def answered(self) -> AbstractAsyncContextManager[Audio]:
        """Pick up, and give the audio once it flows. Raises `CallEnded`.

        Leaving it hangs up and ends the media process, within a few seconds, and never raises.
        """


class Voice(Protocol):
    async def talk(self, audio: Audio) -> None:
        """Say the greeting, whole and before all else, and then converse until cancelled.

        It returns if the far service has ended the talk, and raises `CallEnded` if that fails.
        """

    async def take_leave(self, audio: Audio, farewell: str) -> None:
        """`talk` has been cancelled. Say these words if that can be done at once."""
