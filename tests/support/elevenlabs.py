"""An ElevenLabs agent, as a participant in a room of the LiveKit stand-in.

It has a media process of its own, so it needs a network namespace, as the stand-in does.
"""

import asyncio
import itertools
from contextlib import AsyncExitStack

from bridge.calls.media.process import start_media
from bridge.calls.protocol import Sound
from tests.support.livekit import LiveKit
from tests.support.talker import Talker

RATE = 24_000
CANNED_GREETING = "Hi, it's me!"
"""Unless the first packet overrides it."""


class ElevenLabsSimulator(Talker):
    def __init__(self):
        super().__init__()
        self.received = []
        self._numbers = itertools.count(1)
        self._playing = None

    async def __aenter__(self):
        async with AsyncExitStack() as stack:
            self._server = await stack.enter_async_context(LiveKit())
            self.url = self._server.service_url
            started = start_media("bridge.calls.media.livekit_room", detects_speech=False)
            self._media = await stack.enter_async_context(started)
            room = {"url": self._server.url, "token": self._server.token("agent_1")}
            wishes = {"publishes": True, "hears": "user", "takes_data": True}
            await self._media.request("connect", room | wishes)
            for work in (self._read, self._listen):
                stack.callback(asyncio.create_task(work()).cancel)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    def mint(self, instructions):
        """Its part of the answer to Pouchy's `/call`."""
        return {
            "provider": "elevenlabs-convai",
            "token": self._server.token("user"),
            "agentId": "agent_1",
            "instructions": instructions,
            "voice": "cloned",
            "language": "en",
            "firstMessage": "",
        }

    def got(self, kind):
        return [each for each in self.received if each["type"] == kind]

    async def hang_up(self):
        await self._media.close()

    async def _read(self):
        async for name, packet in self._media.events():
            if name == "data":
                self.received.append(packet)
            if packet.get("type") == "conversation_initiation_client_data":
                await self._begin(packet.get("conversation_config_override", {}).get("agent", {}))

    async def _begin(self, agent):
        formats = {"agent_output_audio_format": "pcm_48000", "user_input_audio_format": "pcm_48000"}
        await self._send("conversation_initiation_metadata", conversation_id="conv_1", **formats)
        await self._send("ping")
        call = {"tool_name": "play_gesture", "tool_call_id": "wave", "parameters": {}}
        await self._media.request("send", {"type": "client_tool_call", "client_tool_call": call})
        if first := agent.get("first_message", CANNED_GREETING):
            await self._say(self.recite(first))

    async def _listen(self):
        async for frame in self._media.listen(RATE):
            change = self.hear(frame.pcm, RATE)
            if change == "began" and self._playing and not self._playing[1].done():
                await self._stop(*self._playing)
            elif change == "ended":
                words = self.transcribe()
                await self._send("user_transcript", "user_transcription", user_transcript=words)
                await self._say(self.reply(words))

    async def _say(self, words):
        await self._send("agent_response", agent_response=words)
        self._playing = words, self._media.play(Sound(self.voice(words, RATE), RATE))

    async def _stop(self, words, playing):
        self._media.hush()
        played = await playing
        await self._send("interruption")
        await self._send(
            "agent_response_correction",
            original_agent_response=words,
            corrected_agent_response=words[: int(len(words) * played.seconds / played.of_seconds)]
            + "...",
        )

    async def _send(self, kind, name=None, **fields):
        body = {**fields, "event_id": next(self._numbers)}
        await self._media.request("send", {"type": kind, f"{name or kind}_event": body})
