"""An `Audio` with no media process and no passing time: the test is the caller."""

import asyncio
import io
import wave
from collections import deque

from bridge.calls.protocol import FRAME_SECONDS, Frame, Played
from tests.support.speech import words_in
from tests.support.waiting import PATIENCE, eventually


class FakeAudio:
    def __init__(self, *, plays_at_once=True):
        self.plays_at_once = plays_at_once
        """If not, a sound plays only as far as `advance` and `play_out` take it."""
        self.silent_seconds = 0.0
        self.sounds = []
        """All that was given to `play`."""
        self.hushes = 0
        self.rate = None
        """The listener's."""
        self._frames = asyncio.Queue()
        self._waiting = deque()
        self._position = 0.0
        self._has_ended = False

    async def listen(self, rate):
        self.rate = rate
        while frame := await self._frames.get():
            try:
                yield frame
            finally:
                self._frames.task_done()

    def play(self, sound):
        future = asyncio.get_running_loop().create_future()
        self.sounds.append(sound)
        self._waiting.append((_seconds_of(sound), future))
        if self._has_ended:
            self._drop()
        elif self.plays_at_once:
            self.play_out()
        return future

    def hush(self):
        self.hushes += 1
        self._drop()

    @property
    def said(self):
        """The words of each sound that the simulated `/audio/speech` made."""
        return [words_in(sound.data) for sound in self.sounds]

    @property
    def is_playing(self):
        return bool(self._waiting)

    async def speak(self, seconds=1.0, sample=1000):
        """It returns once the listener has taken it. Each sample has the given value."""
        await self._send(seconds, sample, is_speech=True)

    async def pause(self, seconds=1.0):
        await self._send(seconds, 0, is_speech=False)

    async def utter(self, seconds=1.0, sample=1000):
        """Speech, and enough silence to end it."""
        await self.speak(seconds, sample)
        await self.pause()

    def advance(self, seconds):
        self._position += seconds
        while self._waiting and self._position >= self._waiting[0][0]:
            self._position -= self._waiting[0][0]
            self._settle(self._waiting[0][0])
        if not self._waiting:
            self._position = 0.0

    def play_out(self):
        """All that waits now is played to its end."""
        self.advance(float("inf"))

    def end(self):
        """The media process has gone."""
        self._has_ended = True
        self._frames.put_nowait(None)
        self._drop()

    async def _send(self, seconds, sample, *, is_speech):
        rate = await eventually(lambda: self.rate)
        pcm = sample.to_bytes(2, "little", signed=True) * round(rate * FRAME_SECONDS)
        for _ in range(round(seconds / FRAME_SECONDS)):
            self._frames.put_nowait(Frame(pcm, is_speech))
        async with asyncio.timeout(PATIENCE):
            await self._frames.join()

    def _drop(self):
        while self._waiting:
            self._settle(self._position)
            self._position = 0.0

    def _settle(self, seconds):
        of_seconds, future = self._waiting.popleft()
        if not future.done():
            future.set_result(Played(seconds, of_seconds))


def _seconds_of(sound):
    """A file other than a WAV is taken to last a second."""
    if sound.rate:
        return len(sound.data) / 2 / sound.rate
    if not sound.data.startswith(b"RIFF"):
        return 1.0
    with wave.open(io.BytesIO(sound.data)) as reader:
        return reader.getnframes() / reader.getframerate()
