"""A character's audio session: its frames, as a call's events."""

import asyncio
import itertools
import struct
import time
from dataclasses import dataclass, field

from bridge.companions import live
from bridge.companions.errors import CompanionError, Unavailable
from bridge.companions.neko import wire
from bridge.companions.neko.api import Api
from bridge.companions.neko.connection import Connection
from bridge.companions.neko.timing import Timing
from bridge.core.media import MAX_FILE_BYTES

_MOST_EVENTS = 2000
_OGG_HEADER_BYTES = 27
_OGG_LAST_PAGE = 0x04


@dataclass(slots=True)
class _Speech:
    id: str
    is_ogg: bool | None = None
    """None before its first sound."""
    ogg: bytearray = field(default_factory=bytearray, repr=False)
    """Only a whole file can be played."""
    has_all_text: bool = False
    changed_at: float = field(default_factory=time.monotonic)


class AudioSession:
    rate = 16_000
    """The server reads the rate from a chunk's length: 480 samples are 48 kHz, all else 16 kHz."""
    reports_interruptions_late = True

    def __init__(self, api: Api, connection: Connection, timing: Timing) -> None:
        self._api = api
        self._connection = connection
        self._timing = timing
        self._events: asyncio.Queue[live.Event] = asyncio.Queue(_MOST_EVENTS)
        self._speech: _Speech | None = None
        self._ended = ""
        """The last speech that is over, of which more may still arrive."""
        self._next_sound = ""
        self._is_asked = False
        """No frame names a request, so only speech that follows the caller's is taken for a reply.
        An agent's or a plugin's goes to every socket."""
        self._utterances = map(str, itertools.count())
        self._awaited = ""
        """The utterance whose words are still to come."""
        self._has_early_words = False
        """Some providers give the words first, and then say that the caller has finished."""

    async def next_event(self) -> live.Event | None:
        while not await self._connection.until(self._has_events, self._timing.quiet / 4):
            if self._speech and self._is_over(self._speech):
                self._end_speech()
        return self._events.get_nowait()

    async def send(self, pcm: bytes, *, is_speech: bool) -> None:
        self._is_asked |= is_speech
        await self._connection.send(wire.audio_input(struct.unpack(f"<{len(pcm) // 2}h", pcm)))

    async def truncate(self, reply: str, seconds: float) -> None:
        """The protocol has no way to say it."""

    async def watch(self) -> None:
        """A text turn checks the server each time. Speech has no such moment before the model."""
        try:
            while True:
                await asyncio.sleep(self._timing.recheck)
                await self._api.require_dedicated()
        except CompanionError as error:
            self._connection.abort(error)

    def take(self, frame: wire.TurnFrame) -> None:
        match frame:
            case wire.Activity(interrupted):
                self._interrupt(interrupted)
            case wire.Heard(words):
                self._emit(live.CallerSaid(self._awaited, words))
                self._has_early_words, self._awaited = not self._awaited, ""
                self._is_asked |= self._has_early_words
            case wire.Text(speech=name, text=words) if self._follow(name):
                self._emit(live.ReplyWords(name, words))
            case wire.SoundFollows(name):
                self._next_sound = name
            case wire.Sound(data):
                if speech := self._follow(self._next_sound):
                    self._add_sound(speech, data)
                self._next_sound = ""
            case wire.SoundDone(name) if self._speech and self._speech.id == name:
                self._end_speech()
            case wire.End(ending=wire.Ending.NORMAL) if self._speech:
                self._speech.has_all_text, self._speech.changed_at = True, time.monotonic()
            case wire.Discarded() if self._speech:
                self._speech, self._is_asked = None, True
                self._emit(live.Interrupted())

    def _has_events(self) -> bool:
        return not self._events.empty()

    def _interrupt(self, name: str) -> None:
        self._is_asked = True
        if self._speech is None or name in ("", self._speech.id):
            self._ended, self._speech = name or (self._speech.id if self._speech else ""), None
            self._emit(live.Interrupted())
        if not self._has_early_words:
            self._awaited = next(self._utterances)
            self._emit(live.CallerSpoke(self._awaited))

    def _follow(self, name: str) -> _Speech | None:
        """The speech of this id, unless it is no reply, or is over."""
        if self._speech and self._speech.id == name:
            self._speech.changed_at = time.monotonic()
            return self._speech
        if not self._is_asked or name in ("", self._ended):
            return None
        self._end_speech()
        self._speech = _Speech(name)
        self._is_asked = self._has_early_words = False
        return self._speech

    def _add_sound(self, speech: _Speech, data: bytes) -> None:
        if speech.is_ogg is None:
            speech.is_ogg = data.startswith(wire.OGG)
        if not speech.is_ogg:
            self._emit(live.ReplySound(speech.id, data, wire.SPEECH_RATE))
            return
        speech.ogg += data
        if len(speech.ogg) > MAX_FILE_BYTES:
            raise Unavailable("a reply that is too long")
        if _is_whole_ogg(speech.ogg):
            self._pass_on_ogg(speech)

    def _pass_on_ogg(self, speech: _Speech) -> None:
        if speech.ogg:
            self._emit(live.ReplySound(speech.id, bytes(speech.ogg), None))
            speech.ogg.clear()

    def _is_over(self, speech: _Speech) -> bool:
        """An older server does not mark the end of its speech."""
        patience = self._timing.first_sound if speech.is_ogg is None else self._timing.quiet
        return speech.has_all_text and time.monotonic() > speech.changed_at + patience

    def _end_speech(self) -> None:
        if speech := self._speech:
            self._pass_on_ogg(speech)
            self._emit(live.ReplyDone(speech.id))
            self._ended, self._speech = speech.id, None

    def _emit(self, event: live.Event) -> None:
        if self._events.full():
            raise Unavailable("too many frames")
        self._events.put_nowait(event)


def _is_whole_ogg(data: bytearray) -> bool:
    """Whether it ends with all of a page that is marked as the last."""
    page = data[data.rfind(wire.OGG) :]
    if len(page) < _OGG_HEADER_BYTES or not page[5] & _OGG_LAST_PAGE:
        return False
    body = _OGG_HEADER_BYTES + page[_OGG_HEADER_BYTES - 1]
    return len(page) == body + sum(page[_OGG_HEADER_BYTES:body])
