"""The vendors' own clients, against the simulators of what a call with Pouchy's voice meets."""

import asyncio
import base64
import json
from pathlib import Path

import pytest
from pouchy_companion import CompanionClient

from bridge.calls.voices.realtime import open_realtime
from bridge.companions.protocol import RealtimeAccess
from bridge.demo.pouchy import ALL_SCOPES, Simulator
from tests.support.realtime import MODEL, RealtimeSimulator
from tests.support.waiting import eventually

JS = Path(__file__).parents[1] / "js"
LOUD, SILENT = b"\xe8\x03" * 4800, bytes(28_800)
LINES = [{"role": "user", "text": "Hello."}]


@pytest.fixture
async def realtime():
    async with RealtimeSimulator() as simulator:
        yield simulator


@pytest.fixture
async def pouchy(realtime):
    async with Simulator() as simulator:
        simulator.call_provider = realtime.mint
        yield simulator


async def test_openais_client_holds_a_call_and_its_models_accept_every_event(realtime):
    from openai import AsyncOpenAI  # It is slow to load.

    secret = realtime.mint("Be kind.")["clientSecret"]
    async with (
        AsyncOpenAI(api_key=secret, base_url=realtime.base_url) as client,
        client.realtime.connect(model=MODEL, websocket_connection_options={"proxy": None}) as call,
    ):

        async def until(kind):
            while True:
                event = await call.recv()
                type(event).model_validate(event.to_dict())  # `recv` checks nothing.
                if event.type == kind:
                    return event

        assert (await until("session.created")).session.instructions == "Be kind."
        heard = {"transcription": {"model": "whisper-1"}}
        await call.session.update(session={"type": "realtime", "audio": {"input": heard}})
        for pcm in (LOUD, SILENT):
            await call.input_audio_buffer.append(audio=base64.b64encode(pcm).decode())
        item = (await until("response.output_audio.delta")).item_id
        said = await until("conversation.item.input_audio_transcription.completed")
        assert said.transcript == "Something."
        await call.conversation.item.truncate(item_id=item, content_index=0, audio_end_ms=100)
        await until("conversation.item.truncated")
        await call.conversation.item.truncate(item_id=item, content_index=0, audio_end_ms=9000)
        await until("error")
        await call.conversation.item.delete(item_id=item)
        await until("conversation.item.deleted")


async def test_openais_models_accept_all_that_the_bridge_sends(realtime):
    from openai.types.realtime import RealtimeClientEvent
    from pydantic import TypeAdapter

    access = RealtimeAccess(realtime.mint("")["clientSecret"], MODEL)
    wrong_at_first = iter(["No.", "Hello."])
    realtime.recite = lambda _: next(wrong_at_first)
    async with open_realtime(realtime.url, access) as session:
        await session.recite("Hello.")
        await session.note_said("Hello.")
        await session.send(LOUD, is_speech=True)
        await session.truncate("item_1", 0.1)
        await eventually(lambda: realtime.got("conversation.item.truncate"))
    assert len({each["type"] for each in realtime.received}) == 6
    for event in realtime.received:
        TypeAdapter(RealtimeClientEvent).validate_python(event, extra="forbid")


async def test_pouchys_javascript_sdk_begins_a_call_and_hands_in_its_transcript(pouchy):
    token = pouchy.issue_token([*ALL_SCOPES, "call"])
    arguments = ["pouchy-call.js", pouchy.url, token, pouchy.issue_token()]
    node = await asyncio.create_subprocess_exec(
        "node", *arguments, cwd=JS, stdout=asyncio.subprocess.PIPE
    )
    seen = json.loads((await node.communicate())[0])
    assert seen["access"]["clientSecret"].startswith("ek_")
    assert (seen["refusal"], seen["ended"]["ok"]) == ("missing_scope", True)
    assert pouchy.transcripts == [LINES]


@pytest.mark.parametrize(
    ("options", "left"),
    [({}, None), ({"call_gen": "ours"}, None), ({"call_gen": None}, "ours")],
    ids=["left out", "named", "null"],
)
async def test_pouchys_python_sdk_ends_a_call_or_spares_it(pouchy, options, left):
    with CompanionClient(pouchy.url, pouchy.issue_token()) as client:
        await asyncio.to_thread(client.connect)
        (session,) = pouchy.sessions.values()
        session.call = "ours"
        await asyncio.to_thread(client.end_session, transcript=LINES, **options)
    assert (session.call, pouchy.transcripts) == (left, [LINES])
