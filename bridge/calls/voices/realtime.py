"""OpenAI Realtime over its WebSocket, in a session that Pouchy has set up.

Pouchy's screened instructions are in that session, so nothing here sends `instructions`, not even
for one response. What the bridge has to say goes into the conversation, as the system's messages.
"""

import base64
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from http import HTTPStatus

import aiohttp

from bridge import http
from bridge.calls.protocol import Sound
from bridge.calls.voices import greeting
from bridge.companions import live
from bridge.companions.errors import Misconfigured, Unavailable, network_errors
from bridge.companions.protocol import RealtimeAccess
from bridge.core.wire import Json, object_at, parse_object, text_at

RATE = 24_000
_FORMAT = {"type": "audio/pcm", "rate": RATE}
_TRANSCRIPTION = {"model": "gpt-4o-mini-transcribe"}
_TURN_DETECTION = {"type": "server_vad", "create_response": True, "interrupt_response": True}
_NOT_TRANSCRIBED = "[…]"
_LONGEST_EVENT = 1024 * 1024
_LONGEST_GREETING = 60 * 2 * RATE
_HEARTBEAT_SECONDS = 20.0
_CLOSING_SECONDS = 2.0


@asynccontextmanager
async def open_realtime(url: str, access: RealtimeAccess) -> AsyncIterator["Realtime"]:
    if not http.fits_in_a_header(access.secret):
        raise Unavailable("a malformed secret for OpenAI Realtime")
    async with AsyncExitStack() as stack:
        with network_errors("realtime_url"):
            client = await stack.enter_async_context(http.session(middlewares=[_require_upgrade]))
            connecting = client.ws_connect(
                url,
                params={"model": access.model},
                headers={"Authorization": f"Bearer {access.secret}"},
                max_msg_size=_LONGEST_EVENT,
                heartbeat=_HEARTBEAT_SECONDS,
                timeout=aiohttp.ClientWSTimeout(ws_close=_CLOSING_SECONDS),
            )
            session = Realtime(await stack.enter_async_context(connecting))
        await session.configure()
        yield session


async def _require_upgrade(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """`ws_connect` would follow a redirect, to a host that the operator has not named."""
    response = await send(request)
    if response.status == HTTPStatus.SWITCHING_PROTOCOLS:
        return response
    response.close()
    if HTTPStatus.MULTIPLE_CHOICES <= response.status < HTTPStatus.BAD_REQUEST:
        raise Misconfigured("realtime_url redirects; put the final address there")
    raise Unavailable(f"OpenAI Realtime answered {response.status}")


class Realtime:
    """A `LiveSession`. A reply is known by the id of its item."""

    rate = RATE
    reports_interruptions_late = False

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket

    async def configure(self) -> None:
        created = await self._expect("session.created")
        transcription = object_at(created, "session", "audio", "input", "transcription")
        heard = {"transcription": transcription or _TRANSCRIPTION}
        audio = {
            "input": {"format": _FORMAT, "turn_detection": _TURN_DETECTION, **heard},
            "output": {"format": _FORMAT},
        }
        # Nothing here could answer a tool's call, and the model would wait for that in silence.
        session = {"type": "realtime", "audio": audio, "tool_choice": "none"}
        await self._send("session.update", session=session)
        await self._expect("session.updated")

    async def recite(self, words: str) -> list[Sound]:
        """Have the model say them. The sound is given only if its transcript is those words."""
        for _ in range(greeting.ATTEMPTS):
            await self.tell(greeting.request_to_recite(words))
            await self._send("response.create")
            sound, transcripts = await self._take_response()
            if sound and greeting.is_recital("".join(transcripts.values()), words):
                return [Sound(sound, RATE)]
            for item in transcripts:
                await self._send("conversation.item.delete", item_id=item)
        raise greeting.NotRecited

    async def tell(self, text: str) -> None:
        await self._add_message("system", "input_text", text)

    async def note_said(self, words: str) -> None:
        await self._add_message("assistant", "output_text", words)

    async def next_event(self) -> live.Event | None:
        while (message := await self._receive()) is not None:
            if event := _event(message):
                return event
        return None

    async def send(self, pcm: bytes, *, is_speech: bool) -> None:
        await self._send("input_audio_buffer.append", audio=base64.b64encode(pcm).decode())

    async def truncate(self, reply: str, seconds: float) -> None:
        where = {"item_id": reply, "content_index": 0, "audio_end_ms": int(seconds * 1000)}
        await self._send("conversation.item.truncate", **where)

    async def _take_response(self) -> tuple[bytes, dict[str, str]]:
        """Its sound, and each item's transcript. No sound if the response was cut short."""
        sound, transcripts = bytearray(), dict[str, str]()
        while True:
            message = await self._expect()
            match _event(message):
                case live.ReplySound(item, data):
                    transcripts.setdefault(item, "")
                    sound += data
                case live.ReplyWords(item, words, replaces=True):
                    transcripts[item] = words
            if len(sound) > _LONGEST_GREETING:
                raise greeting.NotRecited
            if message.get("type") == "response.done":
                is_whole = text_at(message, "response", "status") == "completed"
                return bytes(sound) if is_whole and all(transcripts.values()) else b"", transcripts

    async def _expect(self, kind: str | None = None) -> Json:
        """Before the call, any error is final. In it, one is as harmless as a late truncation."""
        while (message := await self._receive()) is not None:
            if message.get("type") == "error":
                raise Unavailable("OpenAI Realtime refused the call's set-up")
            if kind in (None, message.get("type")):
                return message
        raise Unavailable("OpenAI Realtime hung up")

    async def _receive(self) -> Json | None:
        with network_errors():
            message = await self._socket.receive()
        if message.type in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
            return parse_object(message.data)
        if self._socket.close_code != aiohttp.WSCloseCode.OK:
            raise Unavailable("the connection to OpenAI Realtime was lost")
        return None

    async def _add_message(self, role: str, kind: str, text: str) -> None:
        item = {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}
        await self._send("conversation.item.create", item=item)

    async def _send(self, kind: str, **fields: object) -> None:
        if self._socket.closed:  # The reader says why.
            return
        with network_errors():
            await self._socket.send_json({"type": kind, **fields})


def _event(message: Json) -> live.Event | None:
    """The beta's names lack `output_`, and Pouchy's own SDK still listens for those."""
    item = text_at(message, "item_id")
    match text_at(message, "type").replace("response.output_audio", "response.audio"):
        case "input_audio_buffer.speech_started":
            return live.Interrupted()
        case "input_audio_buffer.committed":
            return live.CallerSpoke(item)
        case "conversation.item.input_audio_transcription.completed":
            return live.CallerSaid(item, text_at(message, "transcript"))
        case "conversation.item.input_audio_transcription.failed":
            return live.CallerSaid(item, _NOT_TRANSCRIBED)
        case "response.audio.delta":
            return live.ReplySound(item, _decoded(text_at(message, "delta")), RATE)
        case "response.audio_transcript.delta":
            return live.ReplyWords(item, text_at(message, "delta"))
        case "response.audio_transcript.done":
            return live.ReplyWords(item, text_at(message, "transcript"), replaces=True)
        case "response.output_item.done":
            return live.ReplyDone(text_at(message, "item", "id"))
        case "response.done" if text_at(message, "response", "status") == "failed":
            raise Unavailable("OpenAI Realtime failed to reply")
    return None


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode(text)
    except ValueError:
        raise Unavailable("OpenAI Realtime sent malformed audio") from None
