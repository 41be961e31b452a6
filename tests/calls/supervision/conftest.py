"""The switchboard and its calls on the rig, with a line and a voice that the test works by hand."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from bridge import app
from bridge.calls import call
from bridge.calls.protocol import CallEnded
from bridge.core.limits import MINUTE
from tests.companions.rig import cancel
from tests.relay.conftest import empty_store, rig  # noqa: F401
from tests.relay.rig import SECOND
from tests.support.waiting import PATIENCE


class FakeLine:
    def __init__(self, ring):
        self.rings_until = ring.signal.sent_at + MINUTE
        self.signals = []
        self.is_answered = self.has_hung_up = False
        self.silent_seconds = 0
        self.is_slow = self.is_connecting = False
        self._ended = asyncio.Future()

    def take(self, signal):
        self.signals.append(signal.kind)

    def end(self, *ending):
        self._ended.set_result(CallEnded(*ending))

    async def ended(self):
        return await asyncio.shield(self._ended)

    def hush(self):
        pass

    @asynccontextmanager
    async def answered(self):
        """It is its own audio."""
        if self.is_slow:
            self.is_connecting = True
            try:
                await asyncio.Future()
            finally:
                self.is_connecting = False
        self.is_answered = True
        try:
            yield self
        finally:
            self.has_hung_up = True


class FakeVoice:
    """It speaks turns' replies, and is its own utterance."""

    def __init__(self, talk):
        self.context = talk
        self.said = []
        self.heard_characters = []
        """For each of the next replies, how much of it the caller lets it say."""
        self.failures = 0
        self.fault = asyncio.Future()

    async def talk(self, audio):
        speakers, room = self.context.speakers, self.context.chat.conversation
        self.said.append(self.context.greeting)
        speakers[room] = self
        try:
            raise await self.fault
        finally:
            del speakers[room]

    async def take_leave(self, audio, farewell):
        self.said.append(farewell)

    def begin(self):
        self._is_abandoned = False
        return self

    def fail(self):
        self.failures += 1

    def grow(self, text):
        pass

    def abandon(self):
        self._is_abandoned = True

    async def finish(self, text):
        if self._is_abandoned or self.fault.done():
            return ""
        self.said.append(text[: self.heard_characters.pop(0) if self.heard_characters else None])
        return self.said[-1]


class Phone:
    def __init__(self, rig):  # noqa: F811
        self.rig = rig
        self.lines, self.voices = [], []
        self.refusal = self.readiness = None
        self.is_opening = False
        self._running = None

    def line_for(self, ring):
        self.lines.append(FakeLine(ring))
        return self.lines[-1]

    @asynccontextmanager
    async def open_voice(self, talk):
        if self.refusal:
            raise self.refusal
        if self.readiness:
            self.is_opening = True
            await self.readiness
        self.voices.append(FakeVoice(talk))
        yield self.voices[-1]

    async def restart(self, **config):
        await self.stop()
        await self.rig.reconfigure(**config)
        self.start()

    def start(self):
        self._running = asyncio.create_task(self.rig.switchboard.run())

    async def stop(self):
        if self._running:
            await cancel(self._running)

    async def until(self, condition):
        async with asyncio.timeout(PATIENCE):
            while not condition():
                await self.rig.workers.settle()
                await asyncio.sleep(0.002)
        await self.rig.workers.settle()

    async def told(self, fragment):
        await self.until(lambda: self.rig.notices(fragment))
        return self.rig.notices(fragment)[-1]

    async def ring(self, chat):
        before = len(self.lines)
        await self.rig.post(chat.room, chat.visitor, {"call_id": "1"}, "m.call.invite")
        await self.until(lambda: self.lines[before:])
        return self.lines[-1]

    async def connect(self, chat):
        before, line = len(self.voices), await self.ring(chat)
        await self.until(lambda: self.voices[before:] and self.voices[-1].said)
        return line, self.voices[-1]

    async def decided(self):
        """Wait until every call has been picked up, or left to ring."""

        def is_waiting(task):
            names, step = set(), task.get_coro()
            while hasattr(step, "cr_code"):
                names.add(step.cr_code.co_name)
                step = step.cr_await
            return "_hold" in names and not names & {"_ring_out", "_converse"}

        await self.until(lambda: not any(map(is_waiting, asyncio.all_tasks())))

    async def say(self, voice, words):
        self.rig.workers.now += SECOND
        await voice.context.ask(words)
        await self.rig.workers.settle()


@pytest.fixture
async def phone(rig, monkeypatch):  # noqa: F811
    phone = Phone(rig)
    monkeypatch.setattr(app, "line_for", phone.line_for)
    monkeypatch.setattr(app, "open_voice", phone.open_voice)
    monkeypatch.setattr(call, "CHECK_SECONDS", 0.005)
    rig.companion.abilities = replace(rig.companion.abilities, history_length=8000)
    await phone.restart()
    await rig.command("!calls on 0")
    yield phone
    await phone.stop()


@pytest.fixture
async def chat(rig):  # noqa: F811
    return await rig.chat(is_linked=True)
