"""The voice for a model that listens and speaks for itself. It takes no turns.

    the greeting, whole ─► frames ─► LiveSession ─► events ─┬─► sounds ─► audio
                                                            └─► words ─► dialogue.py ─► the store

Until the greeting has been played, the model hears nothing, and nothing else of its own is played.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress

from bridge.calls.protocol import FRAME_SECONDS, Audio, CallEnded, Frame, Sound
from bridge.calls.talk import Talk
from bridge.calls.voices.dialogue import Dialogue, Place
from bridge.calls.voices.greeting import synthesize
from bridge.calls.voices.live_reply import LiveReply
from bridge.calls.voices.reading import fail_unplayed, was_heard
from bridge.calls.voices.utterances import SHORTEST_SECONDS
from bridge.companions import live
from bridge.companions.errors import CompanionError
from bridge.core.calls import Ending
from bridge.tasks import stop

OPENING_SECONDS = 40.0
"""For a voice to get ready. A call rings for little longer."""
TRANSCRIPT_SECONDS = 10.0
"""How long later lines wait for the caller's words."""
CORRECTION_SECONDS = 1.5
"""How long they wait for the provider to say how far an interrupted reply got."""
LAST_WORDS_SECONDS = 3.0

_EARLY_SECONDS = 1.5
"""Of what the caller says as the greeting ends, this much is passed on afterwards."""
_SILENCE_SECONDS = 1.0
"""Enough for any provider to take an utterance for finished."""
_SETTLING_SECONDS = 1.0
_REMEMBERED = 100
"""How many replies and utterances are known by their ids."""


@asynccontextmanager
async def in_time() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(OPENING_SECONDS):
            yield
    except TimeoutError:
        raise CallEnded(Ending.VOICE_FAILED, "it was not ready in time") from None


class LiveVoice:
    """A `Voice` inside `async with`. Leaving it records the last lines."""

    def __init__(
        self,
        talk: Talk,
        dialogue: Dialogue,
        session: live.LiveSession,
        greeting: AsyncIterable[Sound],
    ) -> None:
        self._talk, self._dialogue, self._session = talk, dialogue, session
        self._greeting, self._has_greeted = greeting, False
        self._audio: Audio | None = None
        """Only while the model may be heard."""
        self._replies: dict[str, LiveReply | None] = {}
        """None for one that began when it could not be heard."""
        self._utterances: dict[str, Place] = {}
        self._has_callers_words = asyncio.Event()
        self._has_callers_words.set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._over: asyncio.Future[Exception | None] = asyncio.get_running_loop().create_future()

    async def __aenter__(self) -> "LiveVoice":
        self._recording = self._start(self._dialogue.run())
        self._reading = self._start(self._read())
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            is_stopping = (task := asyncio.current_task()) and task.cancelling()
            if not (is_stopping or self._over.done()):
                await self._hear_last_words()
            self._reading.cancel()
            if replies := self._tasks - {self._recording}:
                await asyncio.wait(replies, timeout=_SETTLING_SECONDS)
            for reply in filter(None, self._replies.values()):
                self._dialogue.fill(reply.place, reply.heard)
            self._dialogue.close()
            await asyncio.wait([self._recording], timeout=LAST_WORDS_SECONDS)
        finally:
            await stop(*self._tasks)

    async def talk(self, audio: Audio) -> None:
        tasks = [self._start(self._greet(audio)), self._start(self._listen(audio))]
        try:
            if error := await asyncio.shield(self._over):
                raise error
            if sounding := [each.plays[-1] for each in self._sounding()]:
                await asyncio.wait(sounding)  # Its own goodbye.
        except CompanionError as failure:
            raise CallEnded(Ending.VOICE_FAILED, str(failure)) from None
        finally:
            self._interrupt()
            self._audio = None
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def take_leave(self, audio: Audio, farewell: str) -> None:
        """The model is not asked: it would take too long, and might say anything."""
        if self._has_greeted and (sound := await synthesize(self._talk, farewell)):
            await asyncio.shield(audio.play(sound))

    def _start(self, work: Coroutine[object, None, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._reap)
        return task

    def _reap(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            self._end(error)

    def _end(self, error: Exception | None) -> None:
        if not self._over.done():
            self._over.set_result(error)

    async def _greet(self, audio: Audio) -> None:
        plays = [audio.play(sound) async for sound in self._greeting]
        if not (plays and all([was_heard(await asyncio.shield(each)) for each in plays])):
            await fail_unplayed()
        self._audio, self._has_greeted = audio, True

    async def _listen(self, audio: Audio) -> None:
        waiting: deque[Frame] = deque(maxlen=round(_EARLY_SECONDS / FRAME_SECONDS))
        spoken = 0
        async for frame in audio.listen(self._session.rate):
            if waiting or frame.is_speech or self._has_greeted:
                waiting.append(frame)
            if not self._has_greeted:
                continue
            spoken = spoken + 1 if frame.is_speech else 0
            if spoken == round(SHORTEST_SECONDS / FRAME_SECONDS):
                self._has_callers_words.clear()
                if self._session.reports_interruptions_late and self._sounding():
                    self._interrupt()
            while waiting:
                frame = waiting.popleft()
                await self._session.send(frame.pcm, is_speech=frame.is_speech)

    async def _read(self) -> None:
        while event := await self._session.next_event():
            match event:
                case live.Interrupted():
                    self._interrupt()
                case live.CallerSpoke(utterance):
                    self._expect_words(utterance)
                case live.CallerSaid(utterance, words):
                    self._take_words(utterance, words)
                case _ if reply := self._reply_of(event):
                    self._take(reply, event)
        self._end(None)

    def _expect_words(self, utterance: str) -> None:
        place = self._utterances.get(utterance)
        if place is None or place.is_recorded:
            place = self._utterances[utterance] = self._dialogue.reserve(is_callers=True)
            self._dialogue.fill(place, "", patience=TRANSCRIPT_SECONDS)
            self._has_callers_words.clear()
            _forget_oldest(self._utterances)

    def _take_words(self, utterance: str, words: str) -> None:
        self._expect_words(utterance)  # Words that come too late for their place take the next.
        self._dialogue.fill(self._utterances.pop(utterance), words)
        if all(each.is_recorded for each in self._utterances.values()):
            self._has_callers_words.set()

    def _reply_of(self, event: live.ReplyEvent) -> LiveReply | None:
        if event.reply not in self._replies:
            reply = LiveReply(self._dialogue.reserve(is_callers=False)) if self._audio else None
            self._replies[event.reply] = reply
            _forget_oldest(self._replies)
            if reply:
                self._start(self._follow(event.reply, reply))
        return self._replies[event.reply]

    def _take(self, reply: LiveReply, event: live.ReplyEvent) -> None:
        match event:
            case live.ReplySound(_, data, rate) if self._audio and not reply.closed.is_set():
                reply.play(self._audio, Sound(data, rate))
            case live.ReplyWords(_, words, replaces) if not reply.is_complete:
                reply.add_words(words, replaces=replaces)
            case live.ReplyDone() if not reply.closed.is_set():
                reply.is_complete = True
                reply.closed.set()
            case live.ReplyCorrected(_, words):
                reply.correction = words
        if reply.place.words:  # It was interrupted, and more is now known of it.
            reply.place.words = reply.heard

    async def _follow(self, name: str, reply: LiveReply) -> None:
        await reply.closed.wait()
        if reply.plays:
            await asyncio.wait(reply.plays)
        if reply.was_heard_whole:
            self._dialogue.fill(reply.place, reply.heard)
            return
        self._dialogue.fill(reply.place, reply.heard, patience=CORRECTION_SECONDS)
        if reply.plays and self._audio:
            await self._session.truncate(name, reply.seconds_heard)

    def _sounding(self) -> list[LiveReply]:
        return [each for each in self._replies.values() if each and each.is_sounding]

    def _interrupt(self) -> None:
        if self._audio and self._sounding():
            self._audio.hush()
        for reply in filter(None, self._replies.values()):
            reply.closed.set()

    async def _hear_last_words(self) -> None:
        """A caller may leave a message and hang up at once."""
        if self._has_callers_words.is_set():
            return
        silence = bytes(2 * round(self._session.rate * FRAME_SECONDS))
        with suppress(TimeoutError, CompanionError):
            async with asyncio.timeout(LAST_WORDS_SECONDS):
                for _ in range(round(_SILENCE_SECONDS / FRAME_SECONDS)):
                    await self._session.send(silence, is_speech=False)
                await self._has_callers_words.wait()


def _forget_oldest(known: dict[str, Place] | dict[str, LiveReply | None]) -> None:
    if len(known) > _REMEMBERED:
        del known[next(iter(known))]
