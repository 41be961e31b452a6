"""Legacy calls that go wrong, which takes real seconds."""

import asyncio
import time

import pytest
from aiortc import RTCConfiguration, RTCPeerConnection, RTCSessionDescription

from bridge.calls.lines import ice
from bridge.calls.lines.legacy import ENDPOINT
from bridge.calls.media.process import start_media
from bridge.calls.protocol import CallEnded
from tests.calls.whole import (  # noqa: F401
    homeserver,
    media_processes,
    rig,
    store,
    taking_calls,
    with_cascade,
)
from tests.support.caller import Caller, Microphone, spoken
from tests.support.process import free_port
from tests.support.softphone import assert_isolated
from tests.support.waiting import PATIENCE, eventually


@pytest.fixture
async def chat(rig):  # noqa: F811
    await with_cascade(rig)
    control = await taking_calls(rig, await rig.person("Alice"))
    chat = await rig.direct_chat(control, await rig.person("Bob"))
    yield chat
    assert not media_processes(rig.bridge.process.pid)
    await chat.ask("Does the bridge go on?")


async def test_a_caller_who_vanishes_is_hung_up_on(chat):
    async with Caller(chat.visitor, chat.room) as caller:
        await caller.call()
        await caller.hears_sound()
        caller.microphone.started_at = time.monotonic() + 600
        await caller.gets("m.call.hangup")
    await chat.control.hears("nothing more came from the caller")


async def test_a_flood_of_packets_ends_that_call(chat):
    async with Caller(chat.visitor, chat.room) as caller:
        await caller.call()
        await caller.hears_sound()
        caller.microphone.started_at -= 3600
        await caller.gets("m.call.hangup")
    assert " too much" in await chat.control.hears("The connection failed")


async def test_an_offer_that_is_no_sdp_is_left_ringing_and_reported(chat):
    async with Caller(chat.visitor, chat.room) as caller:
        offer = {"type": "offer", "sdp": "v=0\r\nm=audio nonsense\r\n"}
        await caller.send("m.call.invite", offer=offer, lifetime=10_000)
        assert "offer could not be used" in await chat.control.hears("missed a call")
        assert not caller.got()


async def test_a_bridge_that_is_stopped_hangs_up_and_reports_after_its_start(chat):
    async with Caller(chat.visitor, chat.room) as caller:
        await caller.call()
        await caller.hears_sound()
        assert await chat.rig.bridge.stop() == 0
        await caller.gets("m.call.hangup")
    await chat.rig.bridge.start()
    await chat.control.hears("The bridge stopped")


async def test_a_dead_turn_server_gives_way_to_the_next_or_is_named_as_the_cause(rig):  # noqa: F811
    person = await rig.person("Bob")
    (live,) = await ice.turn_servers(
        await person.call("GET", "/voip/turnServer"), (), is_operators=True
    )
    dead = live | {"uri": f"turn:127.0.0.1:{free_port()}"}
    async with Caller(person, None) as caller:
        offer = ice.Candidates(()).take_from((await caller.connection.createOffer()).sdp)

    async with start_media(ENDPOINT) as media:
        answer = await media.request("answer", {"sdp": offer, "servers": [dead, live]})
    assert " typ relay" in answer["sdp"]
    assert " typ host" not in answer["sdp"]
    async with start_media(ENDPOINT) as media:
        with pytest.raises(CallEnded, match="TURN server did not answer"):
            await media.request("answer", {"sdp": offer, "servers": [dead]})


async def test_without_turn_a_caller_with_no_usable_candidate_still_connects():
    assert_isolated()
    caller, microphone = RTCPeerConnection(RTCConfiguration(iceServers=[])), Microphone()
    caller.addTrack(microphone)
    await caller.setLocalDescription(await caller.createOffer())
    candidates = ice.Candidates(())
    offer = candidates.take_from(caller.localDescription.sdp)
    assert candidates.accepted.empty()
    try:
        async with asyncio.timeout(PATIENCE), start_media(ENDPOINT) as media:
            answer = await media.request("answer", {"sdp": offer, "servers": []})
            await caller.setRemoteDescription(RTCSessionDescription(answer["sdp"], "answer"))
            await media.request("connected")
            await eventually(lambda: caller.connectionState == "connected")
            frames = media.listen(16_000)
            microphone.unsaid += spoken("Is anybody there?")
            while not (await anext(frames)).is_speech:
                pass
    finally:
        await caller.close()
