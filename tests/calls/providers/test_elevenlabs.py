"""Pouchy's voice, when it picks ElevenLabs. The test is the agent, behind no media process."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from bridge.calls.protocol import CallEnded
from bridge.calls.voices import elevenlabs
from bridge.core.calls import Ending
from bridge.demo.pouchy.routes import SCREENED_INSTRUCTIONS
from tests.calls.fake_audio import FakeAudio
from tests.relay.rig import BOB, TOKEN
from tests.support.waiting import eventually


class Agent(FakeAudio):
    def __init__(self):
        super().__init__()
        self.requests, self.transcripts = [], []
        self._events = asyncio.Queue()
        self.emit("present")

    @asynccontextmanager
    async def start(self, endpoint, *, detects_speech):
        yield self

    async def request(self, name, data):
        self.requests.append(data)

    async def events(self):
        while event := await self._events.get():
            yield event
            self._events.task_done()

    async def ended(self):
        return CallEnded(Ending.LINE_FAILED, "the media process stopped")

    def emit(self, name, data=None):
        self._events.put_nowait((name, data or {}))

    async def send(self, kind, name=None, **fields):
        self.emit("data", {"type": kind, name or f"{kind}_event": fields})
        await self._events.join()

    async def got(self, kind):
        return await eventually(lambda: [it for it in self.requests if it.get("type") == kind])

    async def override(self):
        (first,) = await self.got("conversation_initiation_client_data")
        return first["conversation_config_override"]

    async def hear(self, words):
        await self.send("user_transcript", "user_transcription_event", user_transcript=words)

    async def reply(self, words):
        await self.send("agent_response", agent_response=words)
        await self.speak(0.5)


@pytest.fixture
def agent(pouchy, backend, monkeypatch):
    monkeypatch.setattr(elevenlabs, "start_media", (agent := Agent()).start)
    access = {"provider": "elevenlabs-convai", "token": "jwt", "voice": "cloned", "language": "zh"}
    pouchy.call_provider = lambda instructions: access | {"instructions": instructions}
    return agent


async def test_a_call_with_a_recited_greeting_and_a_corrected_reply(rig, phone, backend, agent):
    await phone.start(backend, agent, has_speech=False)
    await rig.command(f"!note for {BOB}: his parcel")
    await phone.ring()
    override = await agent.override()
    greeting = override["agent"].pop("first_message")
    assert "AI companion" in greeting
    assert override == {
        "agent": {"prompt": {"prompt": SCREENED_INSTRUCTIONS}, "language": "zh"},
        "tts": {"voice_id": "cloned"},
    }
    assert agent.requests[1]["type"] == "conversation_initiation_client_data"
    await agent.speak(0.2)
    assert not phone.is_answered
    await agent.send("agent_response", agent_response=greeting)
    await agent.pause(1.3)
    await agent.speak(1)
    await phone.gets(1.7)
    await phone.audio.speak(0.3)
    assert not agent.sounds
    await agent.pause(1.3)
    while not agent.sounds:
        await phone.audio.pause(0.02)

    await agent.hear("Count.")
    await agent.reply("One, two, three.")
    await agent.send("interruption")
    await agent.send("agent_response_correction", corrected_agent_response="One, two...")
    await agent.hear("Enough.")
    await agent.reply("Fine.")
    await agent.pause(1.3)
    agent.emit("left")
    lines = [each[2:] for each in (await phone.report()).splitlines() if each.startswith("> ")]
    assert lines == ["Caller: Count.", "🤖: One, two...", "Caller: Enough.", "🤖: Fine."]
    assert "his parcel" in (await agent.got("contextual_update"))[0]["text"]
    assert TOKEN not in json.dumps(agent.requests)


async def test_an_agent_that_says_something_else_first_is_never_heard(phone, backend, agent):
    await phone.start(backend, agent, has_speech=False)
    await phone.ring()
    await agent.override()
    await agent.speak(0.2)
    agent.emit("data", {"type": "agent_response", "agent_response_event": {"agent_response": "Hi"}})
    assert "would not say that it is an AI" in await phone.report()
    assert (phone.is_answered, phone.audio.sounds) == (False, [])


async def test_a_greeting_that_is_cut_short_ends_the_call(phone, backend, agent):
    await phone.start(backend, agent, has_speech=False)
    await phone.ring()
    await agent.reply((await agent.override())["agent"]["first_message"])
    await agent.reply("Anyway, I am Alice.")
    assert "would not say that it is an AI" in await phone.report()
    assert phone.seconds_given <= 0.5


async def test_pings_and_tools_are_answered_and_its_media_failing_is_the_voices_fault(
    phone, backend, agent
):
    await phone.start(backend, agent, has_speech=True)
    await phone.connect()
    assert (await agent.override())["agent"]["first_message"] == ""
    await agent.send("ping", event_id=7)
    for tool in ("play_expression", "send_money"):
        await agent.send("client_tool_call", "client_tool_call", tool_name=tool, tool_call_id=tool)
    assert await agent.got("pong") == [{"type": "pong", "event_id": 7}]
    results = [(it["tool_call_id"], it["is_error"]) for it in await agent.got("client_tool_result")]
    assert results == [("play_expression", False), ("send_money", True)]
    agent.end()
    assert "ElevenLabs: the media process stopped" in await phone.report()
    assert "I have to go" in phone.audio.said[-1]


async def test_no_call_is_taken_without_pouchys_screened_instructions(
    phone, backend, pouchy, agent
):
    pouchy.call_provider = lambda _: {"provider": "elevenlabs-convai", "token": "jwt"}
    await phone.start(backend, agent, has_speech=True)
    await phone.ring()
    assert "without instructions" in await phone.report()
    assert not agent.requests
