"""A backend's own voice in a supervised call, with simulated providers and no media process."""

import asyncio
from contextlib import AsyncExitStack
from datetime import timedelta

import pytest

from bridge import app
from bridge.calls import call
from bridge.companions.neko import NekoCompanion, Timing
from bridge.companions.pouchy import PouchyCompanion
from bridge.demo.pouchy import ALL_SCOPES, Simulator
from tests.calls.cascade.conftest import Caller, keep_working, server  # noqa: F401
from tests.companions.rig import BRISK, cancel
from tests.relay.conftest import empty_store, rig  # noqa: F401
from tests.relay.rig import TOKEN
from tests.support.neko import NekoSimulator
from tests.support.realtime import RealtimeSimulator


class Phone(Caller):
    """What it says is loud, and the provider is told beforehand what that means."""

    async def start(self, backend, provider, *, has_speech, has_transcription=False):
        rig, self.provider = self.rig, provider  # noqa: F811
        keys = ["speech"] * has_speech + ["transcription"] * has_transcription
        servers = {key: {"base_url": self.server.url} for key in keys}
        await rig.reconfigure(backends={"pouchy": backend}, **servers)
        await rig.command(f"!login {TOKEN}")
        await rig.command("!calls on 0")
        self.chat = await rig.chat(is_linked=True)
        if backend["type"] == "neko":
            timing = Timing(aftermath=0, saving=0, quiet=0.1, recheck=0.05)
            config = rig.config.backends["pouchy"]
            companion = NekoCompanion(config, max_sessions=5, idle_seconds=600, timing=timing)
        else:
            companion = PouchyCompanion(
                backend["base_url"], rig.host, max_sessions=5, idle_seconds=600, timing=BRISK
            )
        self.companion = rig.companions["pouchy"] = companion
        self._run(companion.run())

    async def ring(self):
        await super().ring()
        is_over = asyncio.Event()
        working = asyncio.create_task(keep_working(self.rig, is_over))
        self.stack.push_async_callback(asyncio.gather, working)
        self.stack.callback(is_over.set)
        self.switchboard = self._run(self.rig.switchboard.run())

    async def connect(self, *, plays_at_once=True):
        await super().connect(plays_at_once=plays_at_once)
        await self.audio.pause(0.02)

    async def begin(self, words, seconds=0.3):
        self.provider.transcripts.append(words)
        await self.audio.speak(seconds)

    async def say(self, words):
        await self.begin(words)
        await self.audio.pause(0.6)

    async def say_to_cascade(self, words):
        await super().begin(words)
        await self.audio.pause()

    async def gets(self, seconds):
        """Wait until so much PCM has been given to play since the greeting."""
        await self.until(lambda: self.seconds_given >= seconds - 0.001)

    @property
    def seconds_given(self):
        return sum(len(each.data) / 2 / each.rate for each in self.audio.sounds[1:] if each.rate)

    def _run(self, work):
        self.stack.push_async_callback(cancel, task := asyncio.create_task(work))
        return task


@pytest.fixture
async def phone(rig, server, monkeypatch):  # noqa: F811
    def clock():
        rig.workers.now += timedelta(microseconds=1)
        return rig.workers.now

    phone, rig.database.clock = Phone(rig, server), clock
    monkeypatch.setattr(app, "line_for", phone.line_for)
    monkeypatch.setattr(call, "CHECK_SECONDS", 0.05)
    # A call that is not picked up is reported only once it has rung out.
    monkeypatch.setattr(call.Call, "_ring_out", lambda _: asyncio.sleep(0))
    async with AsyncExitStack() as phone.stack:
        yield phone


@pytest.fixture
async def pouchy(phone):
    pouchy = await phone.stack.enter_async_context(Simulator())
    pouchy.issue_token([*ALL_SCOPES, "call"], TOKEN)
    return pouchy


@pytest.fixture
async def realtime(phone, pouchy):
    realtime = await phone.stack.enter_async_context(RealtimeSimulator())
    pouchy.call_provider = realtime.mint
    return realtime


@pytest.fixture
def backend(pouchy, realtime):
    """No address is left at its default, which is the real provider's."""
    addresses = {"realtime_url": realtime.url, "elevenlabs_url": realtime.base_url}
    return {"type": "pouchy", "base_url": pouchy.url, **addresses}


@pytest.fixture
async def neko(phone):
    neko = await phone.stack.enter_async_context(NekoSimulator())
    neko.has_realtime_provider, neko.script = True, neko.provider.recite_on_request
    return neko
