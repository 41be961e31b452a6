"""The bridge's side of a media process."""

import asyncio
import math
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import count
from subprocess import DEVNULL, PIPE

from bridge.calls.media import messages
from bridge.calls.media.allowance import Allowance
from bridge.calls.media.messages import Kind, Message
from bridge.calls.protocol import CallEnded, Frame, Played, Sound
from bridge.core.calls import Ending
from bridge.core.wire import Json, object_at, text_at

NOT_PLAYED = Played(0, math.inf)
"""Of a sound that was dropped before its length was known, or that is no audio."""
START_SECONDS = 30.0
HANG_SECONDS = 10.0

_CLOSE_SECONDS = 1.0
_MOST_FRAMES = 500
_MOST_EVENTS = 200
_MOST_SOUNDS = 10_000
_MOST_UNSENT_BYTES = 2 * messages.LONGEST_SOUND
_LONGEST_CAUSE = 100
_INHERITED = ("LD_LIBRARY_PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "PYTHONDONTWRITEBYTECODE")
"""All else stays behind, since any variable may hold a secret."""
_SETTINGS = {"ORT_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@asynccontextmanager
async def start_media(endpoint: str, *, detects_speech: bool = True) -> AsyncIterator["Media"]:
    """`endpoint` names a module as `endpoint.py` describes it. Leaving ends the process.

    It does not wait for the process to be ready: the first request does.
    """
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    try:
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", f"{__package__}.child", endpoint),
            *["--detect-speech"] * detects_speech,
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,  # A traceback can quote an address.
            env=inherited | _SETTINGS | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is for the bridge, which then hangs up.
        )
    except OSError:
        raise CallEnded(Ending.LINE_FAILED, "no media process could be started") from None
    media = Media(child)
    try:
        yield media
    finally:
        await media.close()


class Media:
    """It is an `Audio`. Each failure is a `CallEnded` with `LINE_FAILED`."""

    def __init__(self, child: asyncio.subprocess.Process) -> None:
        assert child.stdin, "it is a pipe"
        self._child, self._input = child, child.stdin
        self.silent_seconds = 0.0
        self._numbers = count(1)
        self._replies: dict[int, asyncio.Future[Json | None]] = {}
        self._sounds: dict[int, tuple[asyncio.Future[Played], int]] = {}
        self._sound_bytes = 0
        self._listener = 0
        self._frames: asyncio.Queue[Frame | None] = asyncio.Queue(_MOST_FRAMES)
        self._events: asyncio.Queue[tuple[str, Json] | None] = asyncio.Queue(_MOST_EVENTS)
        self._cause, self._is_over = "", asyncio.Event()
        self._reading = asyncio.create_task(self._read())

    @property
    def pid(self) -> int:
        return self._child.pid

    async def request(self, name: str, data: Json | None = None, *, seconds: float = 30) -> Json:
        """The endpoint's answer. Requests begin in order, and then run side by side."""
        number = next(self._numbers)
        reply: asyncio.Future[Json | None] = asyncio.get_running_loop().create_future()
        self._replies[number] = reply
        try:
            self._send(Kind.REQUEST, {"number": number, "name": name, "data": data or {}})
            async with asyncio.timeout(seconds):
                if not self._is_over.is_set() and (answer := await reply) is not None:
                    return answer
        except TimeoutError:
            self._end("the media took too long")
        finally:
            del self._replies[number]
        raise await self.ended()

    async def events(self) -> AsyncIterator[tuple[str, Json]]:
        """What the endpoint has emitted since it began, for one reader. It ends with the media."""
        while not (self._is_over.is_set() and self._events.empty()):
            if event := await self._events.get():
                yield event

    async def ended(self) -> CallEnded:
        await self._is_over.wait()
        return CallEnded(Ending.LINE_FAILED, self._cause)

    def listen(self, rate: int) -> AsyncIterator[Frame]:
        _put_newest(self._frames, None)
        self._listener, self._frames = next(self._numbers), asyncio.Queue(_MOST_FRAMES)
        self._send(Kind.LISTEN, {"number": self._listener, "rate": rate})
        return self._frames_of(self._frames)

    async def _frames_of(self, frames: asyncio.Queue[Frame | None]) -> AsyncIterator[Frame]:
        while not self._is_over.is_set() and (frame := await frames.get()):
            yield frame

    def play(self, sound: Sound) -> asyncio.Future[Played]:
        """A sound for which there is no room is `NOT_PLAYED`."""
        played: asyncio.Future[Played] = asyncio.get_running_loop().create_future()
        number, size = next(self._numbers), len(sound.data)
        is_full = self._sound_bytes + size > messages.LONGEST_SOUND
        if is_full or len(self._sounds) >= _MOST_SOUNDS or self._is_over.is_set():
            played.set_result(NOT_PLAYED)
        else:
            self._sounds[number] = played, size
            self._sound_bytes += size
            self._send(Kind.PLAY, {"number": number, "rate": sound.rate}, sound.data)
        return played

    def hush(self) -> None:
        self._send(Kind.HUSH, {})

    async def close(self) -> None:
        """The end of its input asks the process to take its leave of the far side."""
        self._end("the media was closed", kills=False)
        try:
            await asyncio.wait([self._reading], timeout=_CLOSE_SECONDS)
        finally:
            self._kill()
            self._reading.cancel()
        await asyncio.wait([self._reading])
        assert self._child.stdout, "it is a pipe"
        await self._child.stdout.read()  # A pipe is closed only once it has been read to its end.
        await self._child.wait()

    def _send(self, kind: Kind, fields: Json, payload: bytes = b"") -> None:
        if self._input.is_closing():
            return
        if self._input.transport.get_write_buffer_size() > _MOST_UNSENT_BYTES:
            self._end("the media process hung")
        else:
            self._input.write(messages.encode(kind, fields, payload))

    async def _read(self) -> None:
        assert self._child.stdout, "it is a pipe"
        patience, allowance = START_SECONDS, Allowance(per_second=1_000_000, burst=16_000_000)
        try:
            while True:
                async with asyncio.timeout(patience):
                    message = await messages.read(self._child.stdout, messages.LONGEST_FRAME)
                patience = HANG_SECONDS
                if not allowance.covers(message.size + 1000):  # Small ones cost time too.
                    raise ValueError("a flood")
                if not self._is_over.is_set():
                    self._take(message)
        except TimeoutError:
            self._end("the media process hung")
        except (EOFError, OSError):
            self._end("the media process stopped")
        except (ValueError, TypeError, KeyError, OverflowError, asyncio.QueueFull):
            self._end("the media process misbehaved")

    def _take(self, message: Message) -> None:
        fields, number = message.fields, message.fields.get("number", 0)
        match message.kind:
            case Kind.FRAME if number == self._listener:
                _put_newest(self._frames, Frame(message.payload, fields["is_speech"] is True))
            case Kind.PULSE:
                self.silent_seconds = _seconds(fields["silent_seconds"])
            case Kind.PLAYED:
                result = Played(_seconds(fields["seconds"]), _seconds(fields["of_seconds"]))
                played, size = self._sounds.pop(number)
                self._sound_bytes -= size
                if not played.done():
                    played.set_result(result)
            case Kind.REPLY if (reply := self._replies.get(number)) and not reply.done():
                reply.set_result(object_at(fields, "data"))
            case Kind.EVENT:
                self._events.put_nowait((text_at(fields, "name"), object_at(fields, "data")))
            case Kind.FAILED:
                self._end(text_at(fields, "cause")[:_LONGEST_CAUSE])

    def _end(self, cause: str, *, kills: bool = True) -> None:
        if self._is_over.is_set():
            return
        self._cause = cause
        self._is_over.set()
        self._input.close()
        if kills:
            self._kill()
        for reply in (each for each in self._replies.values() if not each.done()):
            reply.set_result(None)
        for played in (each for each, _ in self._sounds.values() if not each.done()):
            played.set_result(NOT_PLAYED)
        self._sounds.clear()
        _put_newest(self._frames, None)
        with suppress(asyncio.QueueFull):
            self._events.put_nowait(None)

    def _kill(self) -> None:
        with suppress(ProcessLookupError):
            self._child.kill()


def _seconds(value: float) -> float:
    if not value >= 0:
        raise ValueError("no duration")
    return float(value)


def _put_newest(frames: asyncio.Queue[Frame | None], frame: Frame | None) -> None:
    if frames.full():
        frames.get_nowait()
    frames.put_nowait(frame)
