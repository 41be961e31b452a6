"""Recording a call's lines in the order in which they were said, whenever their words arrive."""

import asyncio
import math
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from bridge.calls.protocol import CallEnded
from bridge.calls.talk import Talk
from bridge.companions.protocol import Utterance
from bridge.core.calls import Ending

_MOST_WAITING = 200


@dataclass(eq=False, slots=True)
class Place:
    """A line's place in the order."""

    is_callers: bool
    words: str = field(default="", repr=False)
    due: float = math.inf
    """Until then its words may change, and later lines wait."""
    is_recorded: bool = False


class Dialogue:
    def __init__(self, talk: Talk) -> None:
        self.transcript: list[Utterance] = []
        self._talk = talk
        self._waiting: deque[Place] = deque()
        self._changed = asyncio.Event()
        self._is_closed = False

    def reserve(self, *, is_callers: bool) -> Place:
        if len(self._waiting) >= _MOST_WAITING:
            raise CallEnded(Ending.VOICE_FAILED, "too many lines at once")
        self._waiting.append(place := Place(is_callers))
        return place

    def fill(self, place: Place, words: str, *, patience: float = 0) -> None:
        place.words, place.due = words, time.monotonic() + patience
        self._changed.set()

    def close(self) -> None:
        """`run` records what there is, and returns."""
        for place in self._waiting:
            place.due = 0
        self._is_closed = True
        self._changed.set()

    async def run(self) -> None:
        while self._waiting or not self._is_closed:
            left = self._waiting[0].due - time.monotonic() if self._waiting else math.inf
            if left <= 0:
                await self._record(self._waiting.popleft())
                continue
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(None if left == math.inf else left):
                    await self._changed.wait()

    async def _record(self, place: Place) -> None:
        place.is_recorded = True
        if words := self._talk.keys.scrub(place.words.strip()):
            self.transcript.append(Utterance(place.is_callers, words))
            await (self._talk.record_heard if place.is_callers else self._talk.record_said)(words)
