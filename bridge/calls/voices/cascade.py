"""The voice for any backend: the caller's words get an ordinary turn, which is read aloud.

    frames ─► utterances.py ─► transcription ─► talk.ask ─► a turn ─► reading.py ─► speech ─► audio

Nothing but the greeting is played from the caller's first sound until it is transcribed. If it held
words, the reply ends there; if it was a noise, the reply goes on. A reply of which nothing was
heard leaves its question open, so the next turn answers both.
"""

import asyncio
import re
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import structlog

from bridge.calls.protocol import Audio, CallEnded, Sound, Voice
from bridge.calls.talk import Talk
from bridge.calls.voices.reading import Reading, fail_unplayed, was_heard
from bridge.calls.voices.utterances import RATE, Utterances
from bridge.companions.errors import CompanionError, Unavailable
from bridge.companions.openai import Synthesizer, Timing, Transcriber
from bridge.core.calls import Ending
from bridge.core.languages import language_shown_by
from bridge.core.media import File
from bridge.core.speech import joined
from bridge.tasks import stop
from bridge.texts import Phrase

log = structlog.get_logger()

MOST_FAILURES = 3
"""In a row, of transcriptions and turns. The last one ends the call."""
MOST_UTTERANCES = 8
"""That wait for their transcription. One more ends the call."""
_TIMING = Timing(transcription=20.0, speech=12.0)
"""Within the silence that ends a call."""
_LONGEST_QUESTION = 1000
"""Words are gathered while the caller goes on, up to about this many characters."""
_LAST_WORDS_SECONDS = 10.0
_NOISE = re.compile(r"(?:\[[^\[\]]*\]|\([^()]*\)|（[^（）]*）|\W)*+")
"""Whisper describes one, as in `[BLANK_AUDIO]` or `(coughs)`."""


@asynccontextmanager
async def open_voice(talk: Talk) -> AsyncIterator[Voice | None]:
    if not (talk.config.transcription.base_url and talk.config.speech.base_url):
        yield None
        return
    cascade = Cascade(talk)
    await cascade.prepare()
    # It outlasts the talk, since a caller may leave a message and hang up at once.
    transcribing = asyncio.create_task(cascade.transcribe())
    try:
        yield cascade
    finally:
        try:
            is_stopping = (task := asyncio.current_task()) and task.cancelling()
            if not (is_stopping or transcribing.done()):
                await cascade.hear_last_words()
        finally:
            await stop(transcribing)


class Cascade:
    """A `Voice` to its call, and a `Speaker` to its turns."""

    _audio: Audio
    _greeting: Sound

    def __init__(self, talk: Talk) -> None:
        self._talk = talk
        self._transcriber = Transcriber(talk.config.transcription, timing=_TIMING)
        self._synthesizer = Synthesizer(talk.config.speech, timing=_TIMING)
        self._utterances = Utterances()
        self._sounds: asyncio.Queue[File] = asyncio.Queue()
        self._unheard = 0
        """The utterances in that queue, and the one that is being transcribed."""
        self._readings: deque[Reading] = deque()
        """One turn's, and an apology for each failure."""
        self._apologies: set[Reading] = set()
        self._has_reading, self._quiet = asyncio.Event(), asyncio.Event()
        self._quiet.set()
        self._failures = 0
        self._failed: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()

    async def prepare(self) -> None:
        """The greeting is not read as Markdown, or an owner's name could hide the rest of it."""
        self._greeting = await self._synthesize(self._talk.greeting)

    async def talk(self, audio: Audio) -> None:
        self._audio, room = audio, self._talk.chat.conversation
        self._talk.speakers[room] = self
        tasks = [asyncio.create_task(self._guarded(each)) for each in (self._listen, self._speak)]
        try:
            raise await asyncio.shield(self._failed)
        finally:
            del self._talk.speakers[room]
            self._drop_readings()
            await stop(*tasks)

    async def take_leave(self, audio: Audio, farewell: str) -> None:
        await asyncio.shield(audio.play(await self._synthesize(farewell)))

    def begin(self) -> Reading:
        self._readings.append(reading := Reading(self._audio, self._synthesize, self._quiet))
        self._has_reading.set()
        return reading

    def fail(self) -> None:
        self._apologise(Phrase("cascade.no_answer"), "its turns gave no reply")

    async def transcribe(self) -> None:
        await self._guarded(self._transcribe)

    async def hear_last_words(self) -> None:
        self._take(self._utterances.end())
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_WORDS_SECONDS):
                await self._sounds.join()

    async def _guarded(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await work()
        except Exception as error:  # `talk` raises it.
            self._end(error)

    def _end(self, error: Exception) -> None:
        if not self._failed.done():
            self._failed.set_result(error)

    async def _listen(self) -> None:
        async for frame in self._audio.listen(RATE):
            self._take(self._utterances.add(frame))

    def _take(self, sound: File | None) -> None:
        if sound and self._unheard >= MOST_UTTERANCES:
            self._end(CallEnded(Ending.VOICE_FAILED, "transcription fell behind"))
        elif sound:
            self._unheard += 1
            self._sounds.put_nowait(sound)
        self._note_quiet()

    def _note_quiet(self) -> None:
        if not (self._utterances.is_speaking or self._unheard):
            self._quiet.set()
        elif self._quiet.is_set():
            self._quiet.clear()
            for reading in self._readings:
                reading.pause()

    async def _transcribe(self) -> None:
        words = ""
        while sound := await self._sounds.get():
            words = joined([words, await self._words_in(sound)])
            goes_on = self._utterances.is_speaking or self._unheard > 1
            if words and not (goes_on and len(words) < _LONGEST_QUESTION):
                self._talk.language = language_shown_by(words) or self._talk.language
                await self._talk.ask(words)
                # Not before, or a dropped turn would be asked again without these words.
                self._drop_readings()
                words = ""
            self._unheard -= 1
            self._sounds.task_done()
            self._note_quiet()

    async def _words_in(self, sound: File) -> str:
        try:
            words = await self._transcriber.transcribe(sound)
        except CompanionError as error:
            log.warning("an utterance is not transcribed", cause=str(error))
            self._apologise(Phrase("cascade.not_heard"), f"transcription: {error}")
            return ""
        return "" if _NOISE.fullmatch(words) else words

    async def _speak(self) -> None:
        if not was_heard(await asyncio.shield(self._audio.play(self._greeting))):
            await fail_unplayed()
        while await self._has_reading.wait():
            reading = self._readings[0]
            await reading.run()
            if reading.heard and reading not in self._apologies:
                self._failures = 0
            self._apologies.discard(self._readings.popleft())
            if not self._readings:
                self._has_reading.clear()

    def _drop_readings(self) -> None:
        for reading in self._readings:
            reading.abandon()

    def _apologise(self, apology: Phrase, cause: str) -> None:
        self._failures += 1
        if self._failures >= MOST_FAILURES:
            self._end(CallEnded(Ending.VOICE_FAILED, cause))
        elif self._talk.speakers.get(self._talk.chat.conversation) is self:
            self._apologies.add(reading := self.begin())
            reading.grow(apology.plain(self._talk.language), is_whole=True)

    async def _synthesize(self, text: str) -> Sound:
        """It gets a second try, and no apology, since that would need speech too."""
        try:
            with suppress(Unavailable):
                return Sound(await self._synthesizer.for_call(text))
            return Sound(await self._synthesizer.for_call(text))
        except CompanionError as error:
            raise CallEnded(Ending.VOICE_FAILED, f"speech: {error}") from None
