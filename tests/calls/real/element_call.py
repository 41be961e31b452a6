"""Element Call rings, and the whole bridge picks up. Only LiveKit's server is a stand-in."""

from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest

from bridge.config import Config
from bridge.demo.homeserver import Homeserver
from bridge.demo.ports import ReservedPort
from bridge.matrix.events import CALL_KEYS
from bridge.matrix.registration import registration
from bridge.matrix.rtc import MEMBER
from tests.calls.whole import media_processes, rig, store, taking_calls, with_cascade  # noqa: F401
from tests.e2e.rig import APPSERVICE_TOKEN
from tests.support.element import ENCRYPTION
from tests.support.element_call import element_call
from tests.support.livekit import NETWORKS, LiveKit
from tests.support.speech import tone
from tests.support.waiting import eventually

ENCRYPTED_WITH_FIRST_KEY, ENCRYPTED_WITH_SECOND_KEY = bytes([12, 0]), bytes([12, 1])
"""How an encrypted frame ends: the length of its nonce, and the index of its key."""


class RtcHomeserver(Homeserver):
    """It has delayed events and OpenID, and names a JWT service of its own."""

    def _default_config(self):
        self.service_port = ReservedPort()
        service = f"http://127.0.0.1:{self.service_port.number}"
        config = super()._default_config()
        config["listeners"][0]["resources"] = [{"names": ["client", "openid"]}]
        return config | {
            "experimental_features": {"msc4143_enabled": True},
            "max_event_delay_duration": "1h",
            "matrix_rtc": {"transports": [{"type": "livekit", "livekit_service_url": service}]},
        }


@pytest.fixture(scope="module")
def homeserver(tmp_path_factory):
    directory = tmp_path_factory.mktemp("synapse")
    matrix = {"homeserver": "http://127.0.0.1", "user_id": "@bot:localhost", "password": "unused"}
    file = directory / "dailiao-registration.yaml"
    file.write_text(registration(Config.model_validate({"matrix": matrix}), APPSERVICE_TOKEN))
    with RtcHomeserver(directory, overrides={"app_service_config_files": [str(file)]}) as server:
        yield server


async def slow_speech(request):
    """It outlasts the moments in which a busy page measures nothing."""
    return tone(request["input"], seconds_per_character=0.06)


@pytest.fixture
async def scene(rig, homeserver):  # noqa: F811
    async with AsyncExitStack() as stack:
        ours = await stack.enter_async_context(
            LiveKit(homeserver.url, homeserver.service_port.number)
        )
        theirs = await stack.enter_async_context(LiveKit(homeserver.url))
        model = await with_cascade(rig)
        rig.bridge.config["calls"] = {"private_networks": NETWORKS}
        model.transcript = "Is the parcel there?"
        model.speech = slow_speech
        control = await taking_calls(rig, await rig.element("Alice", cross_signing=False))
        bob = await rig.person("Bob")

        async def call(server, *, is_encrypted, with_video=False):
            state = [ENCRYPTION] * is_encrypted
            room = (await rig.direct_chat(control, bob, initial_state=state)).room
            caller = await stack.enter_async_context(
                element_call(bob, homeserver, room, server.service_url, is_encrypted=is_encrypted)
            )
            await caller.ring(with_video=with_video)
            await caller.hears_an_utterance()
            return caller, room

        yield SimpleNamespace(
            call=call, ours=ours, theirs=theirs, control=control, owner=control.person, bob=bob
        )


async def members(person, room):
    state = await person.call("GET", f"/rooms/{room}/state")
    return {event["sender"] for event in state if event["type"] == MEMBER and event["content"]}


def tracks_of(person, server, room):
    there = server.rooms[room].values()
    return [t for each in there if each.identity.startswith(person.id) for t in each.tracks]


async def test_an_encrypted_call_across_two_servers_has_sound_both_ways(rig, scene):  # noqa: F811
    # After such a wait, Element Call makes a new key for whoever joins.
    await scene.control.command("!calls on 15s", "picks up")
    caller, room = await scene.call(scene.theirs, is_encrypted=True, with_video=True)
    (microphone,) = (each for each in tracks_of(scene.bob, scene.theirs, room) if each.frames)
    await eventually(lambda: microphone.frames[-1].endswith(ENCRYPTED_WITH_SECOND_KEY))
    await caller.say("Is the parcel there?")
    await caller.hears_an_utterance()

    (voice,) = tracks_of(scene.owner, scene.ours, room)
    assert {frame[-2:] for frame in voice.frames} == {ENCRYPTED_WITH_FIRST_KEY}
    assert tracks_of(scene.owner, scene.theirs, room) == []
    taken = {t.info.mime_type: bool(t.listeners) for t in tracks_of(scene.bob, scene.theirs, room)}
    assert taken == {"audio/opus": True, "video/VP8": False}
    assert await members(scene.bob, room) == {scene.bob.id, scene.owner.id}

    await caller.hang_up()
    report = await scene.control.hears("took a call")
    assert "Caller: Is the parcel there?" in report
    assert "🤖: You said" in report
    assert "They hung up." in report
    assert await members(scene.bob, room) == set()
    assert not [event for event in scene.owner.olm_events if event["type"] == CALL_KEYS]
    assert not media_processes(rig.bridge.process.pid)


async def test_the_owner_who_joins_gets_our_key_and_the_call(scene):
    caller, room = await scene.call(scene.ours, is_encrypted=True)
    owner = scene.owner
    joined = {
        **{"application": "m.call", "call_id": "", "scope": "m.room"},
        "device_id": owner.device_id,
        "focus_active": {"type": "livekit", "focus_selection": "multi_sfu"},
        "foci_preferred": [{"type": "livekit", "livekit_service_url": scene.ours.service_url}],
    }
    key = f"_{owner.id}_{owner.device_id}_m.call"
    await owner.call("PUT", f"/rooms/{room}/state/{MEMBER}/{key}", joined)

    await caller.hears_an_utterance()
    assert "It left the call to you." in await scene.control.hears("took a call")
    keys = [event for event in owner.olm_events if event["type"] == CALL_KEYS]
    assert owner.id in [event["sender"] for event in keys]
    assert tracks_of(owner, scene.ours, room) == []


async def test_a_caller_who_vanishes_from_a_plain_call_has_left(scene):
    caller, _ = await scene.call(scene.ours, is_encrypted=False)
    await caller.say("Is the parcel there?")
    await caller.hears_an_utterance()
    await caller.page.route("**/_matrix/**", lambda route: route.abort())
    await caller.page.close()
    assert "They hung up." in await scene.control.hears("took a call")


async def test_the_homeserver_leaves_the_call_for_a_bridge_that_is_killed(rig, scene):  # noqa: F811
    caller, room = await scene.call(scene.ours, is_encrypted=False)
    await rig.bridge.kill()

    async def is_gone():
        return scene.owner.id not in await members(scene.bob, room)

    await eventually(is_gone)
    await caller.has_left()
