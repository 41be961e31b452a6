"""One reply of a model that speaks for itself, and how much of it the caller has heard."""

import asyncio
import math
import unicodedata
from dataclasses import dataclass, field

from bridge.calls.protocol import Audio, CallEnded, Played, Sound
from bridge.calls.voices.dialogue import Place
from bridge.core.calls import Ending
from bridge.core.speech import beginning_of

_LONGEST_TEXT = 8000
_MOST_SOUNDS = 10_000
"""Over three minutes, even in pieces of 20 ms."""
_LETTER_SECONDS, _IDEOGRAPH_SECONDS = 0.065, 0.22
"""At an ordinary pace."""


@dataclass(eq=False, slots=True)
class LiveReply:
    place: Place
    words: str = field(default="", repr=False)
    is_complete: bool = False
    """All of its sound has come."""
    correction: str | None = field(default=None, repr=False)
    plays: list[asyncio.Future[Played]] = field(default_factory=list)
    closed: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once no more of it is to be played."""

    def add_words(self, words: str, *, replaces: bool) -> None:
        self.words = (words if replaces else self.words + words)[:_LONGEST_TEXT]

    def play(self, audio: Audio, sound: Sound) -> None:
        if len(self.plays) >= _MOST_SOUNDS:
            raise CallEnded(Ending.VOICE_FAILED, "a reply that is too long")
        self.plays.append(audio.play(sound))

    @property
    def is_sounding(self) -> bool:
        """Or is about to go on."""
        return bool(self.plays) and not (self.closed.is_set() and self.plays[-1].done())

    @property
    def seconds_heard(self) -> float:
        return sum(each.seconds for each in self._played)

    @property
    def was_heard_whole(self) -> bool:
        played = self._played
        has_all = self.is_complete and len(played) == len(self.plays)
        return has_all and all(each.is_whole for each in played)

    @property
    def heard(self) -> str:
        if not self.seconds_heard:
            return ""
        if self.correction is not None:
            return self.correction
        if self.was_heard_whole:
            return self.words
        length = sum(each.of_seconds for each in self._played if each.of_seconds < math.inf)
        if not self.is_complete or length <= self.seconds_heard:  # Words come ahead of their sound.
            length = max(length, _seconds_to_say(self.words))
        return beginning_of(self.words, self.seconds_heard / length)

    @property
    def _played(self) -> list[Played]:
        return [each.result() for each in self.plays if each.done()]


def _seconds_to_say(words: str) -> float:
    ideographs = sum(unicodedata.east_asian_width(each) == "W" for each in words)
    return ideographs * _IDEOGRAPH_SECONDS + (len(words) - ideographs) * _LETTER_SECONDS
