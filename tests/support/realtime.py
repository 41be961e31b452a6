"""OpenAI Realtime's WebSocket on loopback, for sessions that a client secret has set up.

Like the real one, it gives a reply much faster than it can be played, and the caller's transcript
only if asked, and after the reply has begun.
"""

import asyncio
import base64
import itertools
import secrets

from aiohttp import web

from tests.support.talker import Talker

RATE = 24_000
MODEL = "gpt-realtime"
_CHUNK_BYTES = RATE // 5


class RealtimeSimulator(Talker):
    def __init__(self):
        super().__init__()
        self.is_beta = False
        """It then names its audio and transcript events without `output_`."""
        self.finishes_replies = True
        """If not, half of a reply's sound comes, and the rest never does."""
        self.may_transcribe = asyncio.Event()
        self.may_transcribe.set()
        self.redirects_to = None
        self.sessions = []
        self.received, self.sent, self.headers = [], [], []
        self._secrets = {}

    async def __aenter__(self):
        app = web.Application()
        app.router.add_get("/v1/realtime", self._serve)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.base_url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        self.url = f"{self.base_url}/realtime"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def mint(self, instructions):
        """Its part of the answer to Pouchy's `/call`."""
        self._secrets[secret := f"ek_{secrets.token_hex(16)}"] = instructions
        access = {"clientSecret": secret, "model": MODEL, "voice": "marin", "expiresAt": None}
        return {"provider": "openai-realtime", **access}

    def got(self, kind):
        return [each for each in self.received if each["type"] == kind]

    async def _serve(self, request):
        self.headers.append(dict(request.headers))
        if self.redirects_to:
            raise web.HTTPTemporaryRedirect(self.redirects_to)
        secret = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if secret not in self._secrets or request.query.get("model") != MODEL:
            raise web.HTTPUnauthorized
        await (socket := web.WebSocketResponse()).prepare(request)
        self.sessions.append(session := Session(self, socket, self._secrets[secret]))
        await session.serve()
        return socket


class Session:
    def __init__(self, server, socket, instructions):
        self.socket = socket
        self.settings = {"type": "realtime", "model": MODEL, "instructions": instructions}
        self.items = {}
        self._server, self._numbers = server, itertools.count(1)
        self._lengths, self._unfinished, self._utterance = {}, None, None
        self._tasks = []

    async def serve(self):
        await self.send("session.created", session=self.settings)
        try:
            async for message in self.socket:
                self._server.received.append(event := message.json())
                await self._take(event)
        finally:
            for task in self._tasks:
                task.cancel()

    async def send(self, kind, **fields):
        if self._server.is_beta:
            kind = kind.replace("response.output_audio", "response.audio")
        self._server.sent.append(event := {"type": kind, "event_id": self._id("event"), **fields})
        if not self.socket.closed:
            await self.socket.send_json(event)

    async def say(self, words, *, finishes=True):
        response, item = self._id("resp"), self._id("item")
        where = {"response_id": response, "item_id": item, "output_index": 0, "content_index": 0}
        await self.send("response.created", response={"id": response, "status": "in_progress"})
        await self.send("response.output_audio_transcript.delta", delta=words, **where)
        pcm = self._server.voice(words, RATE)
        pcm = pcm if finishes else pcm[: len(pcm) // 4 * 2]
        self._lengths[item], self._unfinished = len(pcm) / 2 / RATE * 1000, (where, words)
        for start in range(0, len(pcm), _CHUNK_BYTES):
            delta = base64.b64encode(pcm[start : start + _CHUNK_BYTES]).decode()
            await self.send("response.output_audio.delta", delta=delta, **where)
        if finishes:
            await self._finish("completed")

    async def _finish(self, status):
        (where, words), self._unfinished = self._unfinished, None
        await self.send("response.output_audio_transcript.done", transcript=words, **where)
        item = self.items[where["item_id"]] = {
            "id": where["item_id"],
            "type": "message",
            "role": "assistant",
            "status": "completed" if status == "completed" else "incomplete",
            "content": [{"type": "output_audio", "transcript": words}],
        }
        response = where["response_id"]
        await self.send(
            "response.output_item.done", response_id=response, output_index=0, item=item
        )
        await self.send("response.done", response={"id": response, "status": status})

    async def _take(self, event):
        match event:
            case {"type": "session.update", "session": {"type": "realtime"} as changes}:
                self.settings = self.settings | changes
                await self.send("session.updated", session=self.settings)
            case {"type": "conversation.item.create", "item": item}:
                self.items[name] = item = {**item, "id": (name := self._id("item"))}
                await self.send("conversation.item.added", item=item)
            case {"type": "conversation.item.delete", "item_id": item} if item in self.items:
                del self.items[item]
                await self.send("conversation.item.deleted", item_id=item)
            case {"type": "response.create"}:
                request = list(self.items.values())[-1]["content"][0]["text"]
                await self.say(self._server.recital(request))
            case {"type": "input_audio_buffer.append", "audio": audio}:
                await self._hear(base64.b64decode(audio))
            case {"type": "conversation.item.truncate", "item_id": item, "audio_end_ms": end} if (
                end <= self._lengths.get(item, -1)
            ):
                cut = {"item_id": item, "content_index": 0, "audio_end_ms": end}
                await self.send("conversation.item.truncated", **cut)
            case _:
                await self.send("error", error={"type": "invalid_request_error", "message": "No."})

    async def _hear(self, pcm):
        change, at = self._server.hear(pcm, RATE), round(self._server.seconds_heard * 1000)
        if change == "began":
            item = self._utterance = self._id("item")
            await self.send("input_audio_buffer.speech_started", item_id=item, audio_start_ms=at)
            if self._unfinished:
                await self._finish("cancelled")
        elif change == "ended":
            item, words = self._utterance, self._server.transcribe()
            await self.send("input_audio_buffer.speech_stopped", item_id=item, audio_end_ms=at)
            await self.send("input_audio_buffer.committed", item_id=item)
            await self.say(self._server.reply(words), finishes=self._server.finishes_replies)
            if self.settings.get("audio", {}).get("input", {}).get("transcription"):
                self._tasks.append(asyncio.create_task(self._transcribe(item, words)))

    async def _transcribe(self, item, words):
        await self._server.may_transcribe.wait()
        await self.send(
            "conversation.item.input_audio_transcription.completed",
            item_id=item,
            content_index=0,
            transcript=words,
            usage={"type": "duration", "seconds": 1.0},
        )

    def _id(self, prefix):
        return f"{prefix}_{next(self._numbers)}"
