"""The cascade in a supervised call, with real turns and simulated servers for sound."""

import asyncio
import io
import wave
from contextlib import asynccontextmanager, suppress

import pytest

from bridge import app
from bridge.calls import call
from bridge.calls.protocol import CallEnded
from bridge.core.calls import Ending
from bridge.core.limits import MINUTE
from tests.calls.fake_audio import FakeAudio
from tests.companions.rig import cancel
from tests.relay.conftest import empty_store, rig  # noqa: F401
from tests.support.openai import OpenAiSimulator
from tests.support.waiting import PATIENCE


class Caller:
    """It is its own line. Each utterance's samples hold the number of its words."""

    def __init__(self, rig, server):  # noqa: F811
        self.rig, self.server, self.audio = rig, server, FakeAudio()
        self.is_answered = False
        self.can_transcribe = asyncio.Event()
        self.can_transcribe.set()
        self._words, self._ended = [""], asyncio.Future()
        server.transcript = self._transcribe

    def line_for(self, ring):
        self.rings_until = ring.signal.sent_at + MINUTE
        return self

    def take(self, signal):
        pass

    async def ended(self):
        return await asyncio.shield(self._ended)

    @asynccontextmanager
    async def answered(self):
        self.is_answered = True
        yield self.audio

    async def ring(self):
        await self.rig.post(self.chat.room, self.chat.visitor, {"call_id": "1"}, "m.call.invite")

    async def connect(self, *, plays_at_once=True):
        await self.ring()
        await self.until(lambda: self.audio.sounds)
        self.audio.plays_at_once = plays_at_once

    async def begin(self, words, seconds=1):
        """`words` may be anything that the transcription server can answer with."""
        self._words.append(words)
        await self.audio.speak(seconds, sample=len(self._words) - 1)

    async def say(self, words):
        await self.begin(words)
        await self.audio.pause()

    async def hears(self, count):
        """All after the greeting, once that many sounds have begun."""
        await self.until(lambda: len(self.audio.sounds) > count)
        return self.audio.said[1:]

    async def until(self, condition):
        async with asyncio.timeout(PATIENCE):
            while not condition():  # noqa: ASYNC110
                await asyncio.sleep(0.002)

    async def hang_up(self):
        self._ended.set_result(CallEnded(Ending.CALLER_LEFT))
        return await self.report()

    async def report(self):
        await self.until(lambda: self.rig.notices("a call from"))
        return self.rig.notices("a call from")[-1]

    async def transcript(self):
        lines = (await self.hang_up()).splitlines()
        return [line[2:] for line in lines if line.startswith("> ")]

    async def _transcribe(self, sound):
        await self.can_transcribe.wait()
        with wave.open(io.BytesIO(sound.data)) as reader:
            return self._words[max(memoryview(reader.readframes(-1)).cast("h"))]


async def keep_working(rig, is_over):  # noqa: F811
    """A spoken turn lasts while it plays, so the lanes run beside the test."""
    while not is_over.is_set():
        rig.workers.now += MINUTE / 60_000
        with suppress(TimeoutError):
            async with asyncio.timeout(0.005):
                await rig.workers.settle()
        await asyncio.sleep(0.002)


@pytest.fixture
async def server():
    async with OpenAiSimulator() as server:
        yield server


@pytest.fixture
async def caller(rig, server, monkeypatch):  # noqa: F811
    caller = Caller(rig, server)
    monkeypatch.setattr(app, "line_for", caller.line_for)
    monkeypatch.setattr(call, "CHECK_SECONDS", 0.05)
    await rig.reconfigure(transcription={"base_url": server.url}, speech={"base_url": server.url})
    await rig.command("!calls on 0")
    caller.chat = await rig.chat(is_linked=True)
    is_over = asyncio.Event()
    switchboard = asyncio.create_task(rig.switchboard.run())
    working = asyncio.create_task(keep_working(rig, is_over))
    yield caller
    await cancel(switchboard)
    is_over.set()
    await working
