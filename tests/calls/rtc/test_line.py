"""The MatrixRTC line's signalling and keys, with a fake homeserver and no media process."""

import asyncio
import random
from base64 import b64encode
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import timedelta
from itertools import count
from types import SimpleNamespace

import pytest

from bridge.calls.lines import matrix_rtc, rtc_members
from bridge.calls.protocol import CallEnded, Ring
from bridge.core.calls import Ending
from bridge.core.clock import system_clock
from bridge.core.events import Signal
from bridge.core.rooms import Roster
from bridge.matrix.errors import Denied
from bridge.matrix.events import CALL_KEYS
from bridge.matrix.rtc import MEMBER
from tests.support.waiting import eventually

ALICE, BOB, CAROL, ROOM = "@alice:a", "@bob:b", "@carol:c", "!room:a"
RING, OLDER_RING = "org.matrix.msc4075.rtc.notification", "org.matrix.msc4075.call.notify"
OURS = f"_{ALICE}_BRIDGE_m.call"
_numbers = count()


def signal(sender, kind, content, **fields):
    return Signal(f"${next(_numbers)}", sender, system_clock(), kind, content, **fields)


def membership(user, device, service, selection="multi_sfu", **content):
    content = {
        **{"application": "m.call", "call_id": "", "device_id": device},
        "focus_active": {"type": "livekit", "focus_selection": selection},
        "foci_preferred": [{"type": "livekit", "livekit_service_url": service}],
        **content,
    }
    return signal(user, MEMBER, content, state_key=f"_{user}_{device}_m.call")


def leave(user, device):
    return signal(user, MEMBER, {}, state_key=f"_{user}_{device}_m.call")


def key(index, sender=BOB, device_key="curve of PHONE", text=None):
    keys = {"index": index, "key": b64encode(bytes(16)).decode() if text is None else text}
    content = {"keys": keys, "member": {"claimed_device_id": "PHONE"}}
    return signal(sender, CALL_KEYS, content, was_encrypted=True, device_key=device_key)


class Scene:
    """It is the account, its `rtc`, and the media process."""

    user, device = ALICE, "BRIDGE"

    def __init__(self, service):
        self.rtc = self.rosters = self
        self.connection = SimpleNamespace(clock=system_clock)
        self.state, self.offered = [membership(BOB, "PHONE", service.url)], []
        self.is_encrypted, self.networks, self.delay = False, ["127.0.0.1/32"], "delay"
        self.sent, self.olm, self.requests, self.refusals = [], [], [], {}
        self.media_events = asyncio.Queue()
        self._key = next(_numbers)

    def ring(self, kind=RING, *, was_encrypted=None, **content):
        content = {"notification_type": "ring", "notify_type": "ring"} | content
        was_encrypted = self.is_encrypted if was_encrypted is None else was_encrypted
        limits = SimpleNamespace(private_networks=self.networks, max_duration=timedelta(minutes=10))
        rung = signal(BOB, kind, content, was_encrypted=was_encrypted)
        room = SimpleNamespace(key=self._key, id=ROOM)
        return matrix_rtc.line_for(Ring(rung, room, self, SimpleNamespace(calls=limits)))

    def emit(self, *names):
        for name in names:
            self.media_events.put_nowait((name, {}))

    def asked(self, name):
        return [data for each, data in self.requests if each == name]

    async def get(self, _room):
        return Roster(joined=frozenset({ALICE, BOB}), is_encrypted=self.is_encrypted)

    async def device_key(self, _user, device):
        return f"curve of {device}"

    async def send_to_device(self, user, device, kind, content):
        self.olm.append((user, device, kind, content["keys"]["key"]))

    async def memberships(self, _room):
        return self.state

    async def transports(self):
        return self.offered

    async def openid_token(self):
        return {"access_token": "openid"}

    async def set_membership(self, _room, state_key, content):
        assert state_key == OURS
        self.joined = content or getattr(self, "joined", None)
        self._record("join" if content else "leave")

    async def leave_later(self, *_):
        self._record("leave later")
        return self.delay

    async def change_delayed(self, _delay, action):
        self._record(action)

    def _record(self, action):
        if action in self.refusals:
            raise self.refusals[action]
        self.sent.append(action)

    async def request(self, name, data):
        self.requests.append((name, data))

    async def events(self):
        while event := await self.media_events.get():
            yield event

    async def ended(self):
        return CallEnded(Ending.LINE_FAILED, "the media process stopped")


@pytest.fixture
def scene(service, monkeypatch):
    scene = Scene(service)

    @asynccontextmanager
    async def start_media(_endpoint):
        scene.emit("present", "heard")
        yield scene

    monkeypatch.setattr(matrix_rtc, "start_media", start_media)
    monkeypatch.setattr(matrix_rtc, "SETTLE_SECONDS", 0)
    return scene


async def failure_of(line):
    with pytest.raises(CallEnded) as failure:
        async with line.answered():
            pass
    return failure.value


async def has_ended(line):
    ending = asyncio.ensure_future(line.ended())
    await asyncio.sleep(0)
    return not ending.cancel()


@pytest.mark.parametrize(
    ("lifetime", "seconds"), [(30_000, 30), (10**30, 120), (None, 60), ("soon", 60), (-1, 60)]
)
async def test_a_ring_lasts_for_its_lifetime_within_bounds(scene, lifetime, seconds):
    before, line, after = system_clock(), scene.ring(lifetime=lifetime), system_clock()
    assert before <= line.rings_until - timedelta(seconds=seconds) <= after


async def test_only_a_ring_of_its_kind_gives_a_line(scene):
    assert scene.ring(notification_type="notification") is None
    assert scene.ring(OLDER_RING, notify_type="notify") is None
    assert scene.ring("m.call.invite") is None


async def test_a_call_that_rings_in_both_forms_is_one_call(scene):
    first = scene.ring(OLDER_RING)
    assert scene.ring(RING) is None
    first.take(leave(BOB, "PHONE"))
    assert scene.ring(RING)


async def test_we_join_after_arranging_our_leave_and_then_leave_for_ourselves(scene, service):
    line = scene.ring()
    assert (scene.sent, service.requests) == ([], [])
    async with line.answered():
        assert scene.sent == ["leave later", "join"]
    assert scene.sent[2:] == ["leave", "cancel"]
    openid = {"access_token": "openid"}
    assert service.bodies == [{"room": ROOM, "device_id": "BRIDGE", "openid_token": openid}]
    (connect,) = scene.asked("connect")
    assert (connect["hears"], connect["publishes"], connect["key"]) == (f"{BOB}:PHONE", True, None)
    assert str(service.port) not in connect["url"]
    assert scene.olm == []


async def test_a_homeserver_without_delayed_events_will_do(scene):
    scene.delay = ""
    async with scene.ring().answered():
        pass
    assert scene.sent == ["leave later", "join", "leave"]


async def test_the_delayed_leave_is_put_off_and_ends_the_call_once_it_has_fired(scene, monkeypatch):
    monkeypatch.setattr(rtc_members, "_DELAY_SECONDS", 0.01)
    async with (line := scene.ring()).answered():
        await eventually(lambda: scene.sent.count("restart") > 1)
        scene.refusals = dict.fromkeys(["restart", "cancel"], Denied("404"))
        assert "took us for gone" in str(await line.ended())


@pytest.mark.parametrize("selection", ["multi_sfu", "oldest_membership"])
async def test_we_publish_on_our_own_server_if_the_caller_would_listen_there(
    scene, service, serve, selection
):
    own = await serve()
    scene.offered = [{"type": "other"}, {"type": "livekit", "livekit_service_url": own.url}]
    scene.state = [membership(BOB, "PHONE", service.url, selection)]
    async with scene.ring().answered():
        connects = scene.asked("connect")
    ours = own if selection == "multi_sfu" else service
    assert [int(each["token"]) for each in connects if each["publishes"]] == [ours.port]
    assert [int(each["token"]) for each in connects if each["hears"]] == [service.port]
    assert scene.joined["foci_preferred"][0]["livekit_service_url"] == ours.url


async def test_the_caller_is_the_device_that_the_ring_names(scene, service):
    scene.state += [membership(BOB, "LAPTOP", service.url), membership(CAROL, "PC", service.url)]
    async with scene.ring(**{"m.relates_to": {"event_id": scene.state[0].id}}).answered():
        pass
    async with scene.ring().answered():
        pass
    assert [each["hears"] for each in scene.asked("connect")] == [f"{BOB}:PHONE", f"{BOB}:LAPTOP"]


async def test_a_ring_that_cannot_be_served_fails_unseen_and_rings_on(scene, service):
    async def cause(**ring):
        failure = await failure_of(line := scene.ring(**ring))
        assert (failure.ending, await has_ended(line)) == (Ending.LINE_FAILED, False)
        return str(failure)

    scene.is_encrypted = True
    assert "not encrypted" in await cause(was_encrypted=False)
    scene.networks = []
    assert "calls.private_networks" in await cause()
    scene.state = [membership(BOB, "PHONE", "")]
    assert "no LiveKit server" in await cause()
    expired = replace(scene.state[0], sent_at=system_clock() - timedelta(hours=5))
    for scene.state in ([], [expired], [leave(BOB, "PHONE")]):
        assert "not supported" in await cause()
    assert (scene.sent, scene.olm, service.requests) == ([], [], [])


async def test_a_room_that_forbids_the_join_is_named_as_the_cause(scene):
    scene.refusals = dict.fromkeys(["join", "leave"], Denied("403 M_FORBIDDEN"))
    assert "does not let you join" in str(await failure_of(scene.ring()))


async def test_keys_count_only_by_olm_from_the_device_of_the_membership(scene):
    scene.is_encrypted = True
    line = scene.ring()
    forged = [
        key(1, device_key=None),
        key(2, device_key="curve of LAPTOP"),
        key(3, sender=CAROL),
        *(key(index) for index in (256, -1, "4", None, True)),
        *(key(5, text=text) for text in ("", "AAAA", "A", "钥匙", 5)),
    ]
    for each in [*forged, key(0)]:
        line.take(each)
    async with line.answered():
        for each in [*forged, key(255, text="A" * 22)]:
            line.take(each)
        await eventually(lambda: scene.asked("key")[1:])
    assert [each["index"] for each in scene.asked("key")] == [0, 255]


async def test_our_key_goes_to_the_caller_alone_until_the_owner_joins(scene, service):
    scene.is_encrypted = True
    scene.state += [membership(CAROL, "PC", service.url)]
    (line := scene.ring()).take(key(0))
    async with line.answered():
        ours = scene.asked("connect")[0]["key"]
        line.take(membership(BOB, "LAPTOP", service.url))
        line.take(membership(CAROL, "TABLET", service.url))
        line.take(membership(ALICE, "WATCH", service.url))
        await eventually(lambda: scene.olm[-1][0] == ALICE)
    assert set(scene.olm) == {(BOB, "PHONE", CALL_KEYS, ours), (ALICE, "WATCH", CALL_KEYS, ours)}


async def test_a_caller_who_sends_no_key_is_left(scene, monkeypatch):
    monkeypatch.setattr(matrix_rtc, "CALLER_SECONDS", 0.01)
    scene.is_encrypted = True
    assert str(await failure_of(scene.ring())) == "the caller's key did not come"
    assert "leave" in scene.sent


async def test_a_plain_call_ends_when_its_room_is_encrypted(scene, monkeypatch):
    monkeypatch.setattr(matrix_rtc, "_CHECK_SECONDS", 0.01)
    async with (line := scene.ring()).answered():
        scene.is_encrypted = True
        assert "was encrypted" in str(await line.ended())


ENDINGS = [
    (membership(ALICE, "WATCH", ""), Ending.OWNER_CAME),
    (signal(ALICE, "org.matrix.msc4310.rtc.decline", {}), Ending.OWNER_CAME),
    (signal(ALICE, "org.matrix.msc4143.rtc.member", {"application": {}}), Ending.OWNER_CAME),
    (leave(BOB, "PHONE"), Ending.CALLER_LEFT),
]


@pytest.mark.parametrize(("news", "ending"), ENDINGS)
async def test_a_call_that_ends_while_it_rings_is_not_joined(scene, news, ending):
    (line := scene.ring()).take(news)
    assert (await line.ended()).ending is (await failure_of(line)).ending is ending
    assert scene.sent == []


@pytest.mark.parametrize(("news", "ending"), ENDINGS)
async def test_only_the_owner_and_the_calling_device_end_a_call(scene, news, ending):
    async with (line := scene.ring()).answered():
        line.take(membership(ALICE, "BRIDGE", ""))
        line.take(membership(BOB, "PHONE", ""))
        line.take(signal(CAROL, "org.matrix.msc4310.rtc.decline", {}))
        for user, device in [(ALICE, "WATCH"), (BOB, "LAPTOP"), (CAROL, "PC")]:
            line.take(leave(user, device))
        assert not await has_ended(line)
        line.take(news)
        assert (await line.ended()).ending is ending


async def test_an_owner_who_joined_before_the_ring_could_be_read_keeps_the_call(scene):
    line = scene.ring()
    scene.state += [membership(ALICE, "WATCH", "")]
    assert (await failure_of(line)).ending is Ending.OWNER_CAME
    assert scene.sent == []


async def test_a_caller_who_vanishes_has_left_but_one_who_reconnects_has_not(scene, monkeypatch):
    monkeypatch.setattr(matrix_rtc, "ABSENCE_SECONDS", 0.001)
    async with (line := scene.ring()).answered():
        scene.emit("left", "present")
        await eventually(scene.media_events.empty)
        assert not await has_ended(line)
        scene.emit("left")
        assert (await line.ended()).ending is Ending.CALLER_LEFT


def damaged(value, dice):
    if dice.random() < 0.15:
        return dice.choice([None, True, -1, 10**400, 1.5, "", "\ud800", [], [None], {}])
    if isinstance(value, dict):
        return {name: damaged(each, dice) for name, each in value.items()}
    return [damaged(each, dice) for each in value] if isinstance(value, list) else value


async def test_no_content_makes_a_signal_raise(scene):
    dice, line = random.Random(1), scene.ring()
    sound = [membership(user, "PHONE", "https://a", expires=1) for user in (ALICE, BOB)] + [key(0)]
    for each in sound * 500:
        content = {name: damaged(value, dice) for name, value in each.content.items()}
        line.take(news := replace(each, content=content))
        if member := rtc_members.member_in(news):
            member.has_expired(system_clock())


async def test_the_end_of_the_media_ends_the_call(scene):
    async with (line := scene.ring()).answered():
        scene.media_events.put_nowait(None)
        assert str(await line.ended()) == "the media process stopped"
