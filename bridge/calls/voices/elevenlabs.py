"""An ElevenLabs agent, in its LiveKit room, through a second media process.

Its voice is one endless track, and its words are data packets beside that. So a reply's sound is
whatever is audible until the track falls quiet, the caller speaks, or other words come.
"""

import asyncio
from array import array
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress

from bridge.calls.media.process import Media, start_media
from bridge.calls.protocol import FRAME_SECONDS, CallEnded, Played, Sound
from bridge.calls.voices import greeting
from bridge.companions import live
from bridge.companions.errors import Unavailable
from bridge.companions.protocol import ElevenLabsAccess
from bridge.core.wire import Json, object_at, text_at

RATE = 48_000
QUIET_SECONDS = 1.2
"""Longer than the pause between two sentences."""

_ENDPOINT = "bridge.calls.media.livekit_room"
_AUDIBLE = 150
_TAIL_SECONDS = 0.5
"""Of a quiet stretch, this much is played. Leaving out the rest keeps a delay from building up."""
_CUSHION = bytes(2 * round(RATE * 0.06))
"""It goes before each stretch of sound, so that a frame which is a little late leaves no gap."""
_MOST_UNSENT_FRAMES = 5
"""Beyond these, the caller's silence is left out, for the same reason."""
_SHORTEST_GREETING_SECONDS = 1.0
"""A click before the agent begins must not pass for all of it."""
_MOST_EVENTS = 3000
_JOINING_SECONDS = 3.0
_AVATAR_TOOLS = ("play_gesture", "play_expression")
"""Pouchy's agent calls them unasked, and takes a failure for something to talk about."""


@asynccontextmanager
async def open_elevenlabs(url: str, access: ElevenLabsAccess) -> AsyncIterator["ElevenLabs"]:
    async with AsyncExitStack() as stack:
        with _as_unavailable():
            media = await stack.enter_async_context(start_media(_ENDPOINT, detects_speech=False))
            room = {"url": "ws" + url[len("http") :], "token": access.token, "publishes": True}
            await media.request("connect", room | {"hears_containing": "agent", "takes_data": True})
        session = ElevenLabs(media, access)
        stack.push_async_callback(session.close)
        yield session


@contextmanager
def _as_unavailable() -> Iterator[None]:
    """This media process is the voice's, so its failure is not the line's."""
    try:
        yield
    except CallEnded as ended:
        raise Unavailable(f"ElevenLabs: {ended}") from None


class ElevenLabs:
    """A `LiveSession`."""

    rate = RATE
    reports_interruptions_late = False

    def __init__(self, media: Media, access: ElevenLabsAccess) -> None:
        self._media, self._access = media, access
        self._events: asyncio.Queue[live.Event | Unavailable | None] = asyncio.Queue()
        self._greeting: asyncio.Queue[live.Event | Unavailable | None] = asyncio.Queue()
        self._destination = self._events
        self._is_present = asyncio.Event()
        self._reply, self._interrupted = 0, ""
        self._has_words = self._has_sound = False
        self._quiet_seconds, self._audible_seconds = QUIET_SECONDS, 0.0
        self._unsent: deque[asyncio.Future[Played]] = deque()
        self._tasks = [asyncio.create_task(self._run(each)) for each in (self._read, self._listen)]

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)

    async def begin(self, first_message: str) -> None:
        """Pouchy's instructions apply only if this packet reaches the agent."""
        with suppress(TimeoutError):  # The vendor's own client does not wait, so it may not come.
            await asyncio.wait_for(self._is_present.wait(), _JOINING_SECONDS)
        access = self._access
        agent: Json = {"prompt": {"prompt": access.instructions}, "first_message": first_message}
        override = {
            "agent": agent | ({"language": access.language} if access.language else {}),
            **({"tts": {"voice_id": access.voice}} if access.voice else {}),
        }
        await self._say(
            "conversation_initiation_client_data", conversation_config_override=override
        )
        await self._is_present.wait()

    async def recite(self, words: str) -> AsyncIterator[Sound]:
        """It returns once the agent's transcript shows them, while they are being spoken."""
        self._destination = self._greeting
        await self.begin(words)
        early = []
        while not isinstance(event := await _next(self._greeting), live.ReplyWords):
            if not isinstance(event, live.ReplySound):
                raise greeting.NotRecited
            early.append(Sound(event.data, RATE))
        if not greeting.is_recital(event.words, words):
            raise greeting.NotRecited
        return self._rest_of_greeting(early)

    async def tell(self, text: str) -> None:
        await self._say("contextual_update", text=text)

    async def next_event(self) -> live.Event | None:
        return await _next(self._events)

    async def send(self, pcm: bytes, *, is_speech: bool) -> None:
        while self._unsent and self._unsent[0].done():
            self._unsent.popleft()
        if len(self._unsent) <= _MOST_UNSENT_FRAMES or is_speech or _is_audible(pcm):
            self._unsent.append(self._media.play(Sound(pcm, RATE)))

    async def truncate(self, reply: str, seconds: float) -> None:
        """The agent speaks in real time, so it knows."""

    async def _rest_of_greeting(self, early: list[Sound]) -> AsyncIterator[Sound]:
        for sound in early:
            yield sound
        while isinstance(event := await _next(self._greeting), live.ReplySound):
            yield Sound(event.data, RATE)
        if not isinstance(event, live.ReplyDone):
            raise greeting.NotRecited

    async def _run(self, work: Callable[[], Awaitable[None]]) -> None:
        ending = None
        try:
            with _as_unavailable():
                await work()
        except Unavailable as error:
            ending = error
        self._is_present.set()
        for queue in (self._greeting, self._events):
            queue.put_nowait(ending)

    async def _read(self) -> None:
        async for name, data in self._media.events():
            match name:
                case "present":
                    self._is_present.set()
                case "data":
                    await self._take(data)
                case "left":
                    self._end_reply()
                    return
        raise await self._media.ended()

    async def _take(self, packet: Json) -> None:
        match packet.get("type"):
            case "ping":
                await self._say("pong", event_id=object_at(packet, "ping_event").get("event_id"))
            case "client_tool_call":
                await self._answer_tool(object_at(packet, "client_tool_call"))
            case "user_transcript":
                self._end_reply()
                words = text_at(packet, "user_transcription_event", "user_transcript")
                self._emit(live.CallerSaid("", words))
            case "agent_response":
                if self._has_words:
                    self._end_reply()
                self._has_words = True
                words = text_at(packet, "agent_response_event", "agent_response")
                self._emit(live.ReplyWords(str(self._reply), words, replaces=True))
            case "interruption":
                self._interrupted = str(self._reply) if self._has_words else ""
                self._emit(live.Interrupted())
                self._end_reply()
            case "agent_response_correction" if self._interrupted:
                correction = object_at(packet, "agent_response_correction_event")
                words = text_at(correction, "corrected_agent_response")
                self._emit(live.ReplyCorrected(self._interrupted, words))

    async def _answer_tool(self, call: Json) -> None:
        is_known = text_at(call, "tool_name") in _AVATAR_TOOLS
        await self._say(
            "client_tool_result",
            tool_call_id=text_at(call, "tool_call_id"),
            result="Done." if is_known else "There is no such tool in this call.",
            is_error=not is_known,
        )

    async def _listen(self) -> None:
        async for frame in self._media.listen(RATE):
            pcm = frame.pcm
            if _is_audible(pcm):
                pcm = _CUSHION + pcm if self._quiet_seconds > _TAIL_SECONDS else pcm
                self._quiet_seconds, self._has_sound = 0, True
                self._audible_seconds += FRAME_SECONDS
            else:
                self._quiet_seconds += FRAME_SECONDS
            if self._has_sound and self._quiet_seconds <= _TAIL_SECONDS:
                self._emit(live.ReplySound(str(self._reply), pcm, RATE))
            elif self._has_finished:
                self._end_reply()
        raise await self._media.ended()

    @property
    def _has_finished(self) -> bool:
        if (
            self._destination is self._greeting
            and self._audible_seconds < _SHORTEST_GREETING_SECONDS
        ):
            return False
        return self._has_sound and self._has_words and self._quiet_seconds >= QUIET_SECONDS

    def _end_reply(self) -> None:
        if self._destination is self._greeting and not self._has_finished:
            self._emit(live.Interrupted())
        if self._has_words or self._has_sound:
            self._emit(live.ReplyDone(str(self._reply)))
            self._destination = self._events
            self._reply, self._has_words, self._has_sound = self._reply + 1, False, False

    def _emit(self, event: live.Event) -> None:
        if self._destination.qsize() >= _MOST_EVENTS:
            raise Unavailable("ElevenLabs sent too much")
        self._destination.put_nowait(event)

    async def _say(self, kind: str, **fields: object) -> None:
        with _as_unavailable():
            await self._media.request("send", {"type": kind, **fields})


async def _next(queue: asyncio.Queue[live.Event | Unavailable | None]) -> live.Event | None:
    if isinstance(event := await queue.get(), Unavailable):
        raise event
    return event


def _is_audible(pcm: bytes) -> bool:
    return max(array("h", pcm[: len(pcm) // 2 * 2]), default=0) > _AUDIBLE
