"""The LiveKit endpoint, in real media processes, through the stand-in of the server."""

import asyncio
import json
import math
import os
import socket
from array import array
from base64 import b64encode
from contextlib import AsyncExitStack, suppress

import pytest

from bridge.calls.lines.rtc_servers import Tunnel
from bridge.calls.media.process import start_media
from bridge.calls.protocol import Sound
from tests.support.livekit import NETWORKS, LiveKit, Participant
from tests.support.waiting import PATIENCE, eventually

RATE = 16_000
SECOND = array("h", (round(8000 * math.sin(2 * math.pi * 440 * n / RATE)) for n in range(RATE)))


def new_key():
    return b64encode(os.urandom(16)).decode()


class Party:
    def __init__(self, media):
        self.media, self.events = media, []

    async def collect(self):
        async for event in self.media.events():
            self.events.append(event)

    async def sees(self, name, data=None):
        await eventually(lambda: (name, data or {}) in self.events)

    def hum(self):
        self.media.play(Sound(SECOND.tobytes() * 60, RATE))

    async def hears_sound(self, within_frames=math.inf):
        count = 0
        async with asyncio.timeout(PATIENCE):
            async for frame in self.media.listen(RATE):
                if max(array("h", frame.pcm)) > 2000:
                    return True
                if (count := count + 1) > within_frames:
                    return False
        raise await self.media.ended()


@pytest.fixture
async def server():
    async with LiveKit() as server:
        yield server


@pytest.fixture
async def join(server):
    async with AsyncExitStack() as stack:

        async def join(identity, **wanted):
            started = start_media("bridge.calls.media.livekit_room", detects_speech=False)
            party = Party(await stack.enter_async_context(started))
            stack.callback(asyncio.create_task(party.collect()).cancel)
            access = {"url": server.url, "token": server.token(identity), "publishes": True}
            await party.media.request("connect", access | wanted)
            return party

        yield join


async def test_sound_and_data_pass_both_ways_with_the_chosen_participant_alone(server, join):
    other = await join("someone", hears="nobody")
    agent = await join("an_agent_1", hears="user", takes_data=True)
    user = await join("user", hears_containing="agent", takes_data=True)
    for party in (agent, user):
        party.hum()
    assert await user.hears_sound()
    assert await agent.hears_sound()
    await user.sees("heard")
    assert server.rooms["room"]["someone"].tracks[0].listeners == {}

    await other.media.request("send", {"type": "stray"})
    await user.media.request("send", {"type": "ping"})
    await agent.sees("data", {"type": "ping"})
    await agent.media.request("send", {"type": "pong", "text": "你好"})
    await user.sees("data", {"type": "pong", "text": "你好"})
    assert [name for name, _ in user.events].count("data") == 1

    await agent.media.close()
    await user.sees("left")


async def test_encrypted_sound_is_heard_only_with_its_key(join):
    key = new_key()
    caller = await join("caller", key=key)
    us = await join("us", hears="caller", key=new_key())
    caller.hum()
    await us.sees("hearing")
    for index in (0, 254, 255):
        await us.media.request("key", {"key": new_key(), "index": index})
    assert not await us.hears_sound(within_frames=100)
    await us.media.request("key", {"key": key, "index": 0})
    assert await us.hears_sound()


async def test_a_plain_track_is_not_taken_in_an_encrypted_call(server, join):
    caller = await join("caller")
    us = await join("us", hears="caller", key=new_key())
    caller.hum()
    await us.sees("present")
    assert not await us.hears_sound(within_frames=100)
    assert server.rooms["room"]["caller"].tracks[0].listeners == {}


@pytest.mark.parametrize("is_listed", [True, False])
async def test_what_a_server_names_through_the_tunnel_is_probed_only_if_listed(
    server, join, monkeypatch, is_listed
):
    """One socket of ours is named as a STUN server, one in a trickle, and one in the offer."""
    async with AsyncExitStack() as stack:
        sockets = [stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(3)]
        for each in sockets:
            each.bind(("127.0.0.2", 0))
        stun, *ports = (each.getsockname()[1] for each in sockets)
        trickled, offered = (
            f"candidate:{n} 1 udp 2147483647 127.0.0.2 {n} typ host" for n in ports
        )
        say, probed = Participant._say, set()

        async def say_more(self, **message):
            if "join" in message:
                message["join"].ice_servers.add(urls=[f"stun:127.0.0.2:{stun}"])
            if offer := message.get("offer"):
                init = json.dumps({"candidate": trickled, "sdpMid": "0", "sdpMLineIndex": 0})
                await say(self, trickle={"candidateInit": init, "target": "SUBSCRIBER"})
                offer["sdp"] = offer["sdp"].replace("a=candidate", f"a={offered}\r\na=candidate", 1)
            await say(self, **message)

        def count_probed():
            for each in sockets:
                with suppress(BlockingIOError):
                    each.recv(2000, socket.MSG_DONTWAIT)
                    probed.add(each)
            return len(probed)

        caller = await join("caller")
        monkeypatch.setattr(Participant, "_say", say_more)
        tunnel = Tunnel(server.url, NETWORKS + ["127.0.0.2/32"] * is_listed)
        await stack.enter_async_context(tunnel.opened())
        us = await join("us", hears="caller", url=tunnel.url)
        caller.hum()
        assert await us.hears_sound()
        await eventually(lambda: count_probed() == 3 * is_listed)


async def test_the_media_fails_when_the_server_removes_us(server, join):
    us = await join("us", hears="caller")
    await server.rooms["room"]["us"].remove()
    assert str(await us.media.ended()) == "the LiveKit server ended the connection"
