"""The sounds that wait to go out, and their pace."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from bridge.calls.media.endpoint import FRAME_BYTES, FRAME_SAMPLES, RATE
from bridge.calls.media.sounds import Resampler, decode, peak

_AHEAD_BYTES = 2 * RATE * 2
"""No more is decoded in advance, since a small file can hold a long sound."""
_CATCH_UP_SECONDS = 0.2
"""After a longer stall the pace starts anew. A burst would only wait at the far side."""
_AUDIBLE = 300
_RATES = range(8000, 192_001)


@dataclass(slots=True)
class _Sound:
    number: int
    data: bytes = field(repr=False)
    rate: int | None
    position: int = 0


class Playout:
    """The bridge bounds what waits here, since it knows what it has sent."""

    def __init__(self, report: Callable[[int, float, float], None]) -> None:
        """`report` gets each sound's number, the seconds that went out, and its length."""
        self.sounded_at = time.monotonic()
        self._report = report
        self._waiting: deque[_Sound] = deque()
        self._ready: deque[_Sound] = deque()
        self._changed = asyncio.Event()
        self._resampler = Resampler(RATE, RATE)
        self._due_at = 0.0

    def add(self, number: int, data: bytes, rate: int | None) -> None:
        self._waiting.append(_Sound(number, data, rate))
        self._changed.set()

    def hush(self) -> None:
        while self._ready:
            self._finish(self._ready.popleft())
        while self._waiting:
            sound = self._waiting.popleft()
            length = len(sound.data) / 2 / sound.rate if sound.rate else math.inf
            self._report(sound.number, 0, length)
        self._resampler = Resampler(RATE, RATE)

    async def prepare(self) -> None:
        """Run for ever."""
        while True:
            ahead = sum(len(each.data) - each.position for each in self._ready)
            if not self._waiting or ahead > _AHEAD_BYTES:
                await self._changed.wait()
                self._changed.clear()
                continue
            sound = self._waiting[0]
            if sound.rate is None:
                pcm = await asyncio.to_thread(decode, sound.data)
            else:
                pcm = self._resample(sound.data, sound.rate)
            if self._waiting and self._waiting[0] is sound:  # Or else it was hushed meanwhile.
                self._waiting.popleft()
                if pcm is None:
                    self._report(sound.number, 0, math.inf)
                else:
                    self._ready.append(_Sound(sound.number, pcm, RATE))

    def _resample(self, pcm: bytes, rate: int) -> bytes | None:
        if rate not in _RATES:
            return None
        if rate != self._resampler.from_rate:
            self._resampler = Resampler(rate, RATE)
        return self._resampler.resample(pcm)

    async def next_frame(self) -> bytes:
        now = time.monotonic()
        is_late = now - self._due_at > _CATCH_UP_SECONDS
        self._due_at = now if is_late else self._due_at + FRAME_SAMPLES / RATE
        await asyncio.sleep(self._due_at - now)
        frame = b""
        while self._ready and len(frame) < FRAME_BYTES:
            sound = self._ready[0]
            piece = sound.data[sound.position : sound.position + FRAME_BYTES - len(frame)]
            frame += piece
            sound.position += len(piece)
            if sound.position == len(sound.data):
                self._finish(self._ready.popleft())
            self._changed.set()
        if peak(frame) > _AUDIBLE:
            self.sounded_at = time.monotonic()
        return frame.ljust(FRAME_BYTES, b"\0")

    def _finish(self, sound: _Sound) -> None:
        self._report(sound.number, sound.position / 2 / RATE, len(sound.data) / 2 / RATE)
