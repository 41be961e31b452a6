"""Cutting a caller's audio into utterances. Time is counted in frames, so no clock is read."""

from collections import deque

from bridge.calls.protocol import FRAME_SECONDS, Frame
from bridge.core.media import File, wav_file

RATE = 16_000
LEAD_IN_SECONDS = 0.3
"""Kept from before the first frame of speech, since the detector misses a soft beginning."""
SHORTEST_SECONDS = 0.16
"""Less speech than this is a cough or a click. It is also how long an interruption takes."""
PAUSE_SECONDS = 0.5
"""The silence that ends an utterance."""
LONG_SECONDS = 20.0
"""After this, any gap between two words ends it."""
LONGEST_SECONDS = 30.0
"""Whisper hears this much at a time. What follows is the next utterance."""


def _frames(seconds: float) -> int:
    return round(seconds / FRAME_SECONDS)


class Utterances:
    def __init__(self) -> None:
        self._lead_in: deque[bytes] = deque(maxlen=_frames(LEAD_IN_SECONDS))
        self._frames: list[bytes] = []
        self._spoken = self._silent = 0

    @property
    def is_speaking(self) -> bool:
        return self._spoken >= _frames(SHORTEST_SECONDS)

    def add(self, frame: Frame) -> File | None:
        """The utterance that this frame ends, if any."""
        if not (self._frames or frame.is_speech):
            self._lead_in.append(frame.pcm)
            return None
        self._frames += [*self._lead_in, frame.pcm]
        self._lead_in.clear()
        self._spoken += frame.is_speech
        self._silent = 0 if frame.is_speech else self._silent + 1
        is_full = len(self._frames) >= _frames(LONG_SECONDS if self._silent else LONGEST_SECONDS)
        return self.end() if is_full or self._silent >= _frames(PAUSE_SECONDS) else None

    def end(self) -> File | None:
        """What has been said so far, if anything."""
        sound = wav_file(b"".join(self._frames), RATE) if self.is_speaking else None
        if sound is None:
            self._lead_in.extend(self._frames)
        self._frames, self._spoken, self._silent = [], 0, 0
        return sound
