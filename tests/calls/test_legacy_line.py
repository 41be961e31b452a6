"""The legacy line's signalling, with an account and a media process that the test works by hand."""

import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from bridge.calls.lines import legacy
from bridge.calls.protocol import CallEnded, Ring
from bridge.config import Config
from bridge.core.calls import Ending
from bridge.core.events import Signal
from bridge.core.rooms import Roster
from bridge.matrix.errors import Unreachable
from tests.support.waiting import eventually

OWNER, CALLER = "@alice:example.org", "@bob:example.org"
NOW = datetime(2030, 1, 1, tzinfo=UTC)
MATRIX = {"homeserver": "http://127.0.0.1", "user_id": "@bot:example.org", "password": "unused"}
CONFIG = Config.model_validate({"matrix": MATRIX, "calls": {"private_networks": ["10.1.0.0/16"]}})
INVITE = {"lifetime": 60_000, "offer": {"type": "offer", "sdp": "v=0\r\n"}}


def candidate(host):
    return f"candidate:1 1 udp 1 {host} 5000 typ host"


def signal(kind, sender=CALLER, *, was_encrypted=False, **fields):
    content = {"call_id": "c", "party_id": "phone", "version": "1"} | fields
    content = {key: value for key, value in content.items() if value is not None}
    return Signal("$event", sender, NOW, f"m.call.{kind}", content, was_encrypted)


class Scene:
    """It is the account and the media too."""

    user = OWNER

    def __init__(self):
        self.sent, self.requests = [], []
        self.roster = Roster()
        self.rosters = SimpleNamespace(known=lambda _: self.roster)
        self.before_sending = self.after_checking = self.while_connecting = lambda: None
        self.failure = asyncio.Future()
        self.is_running = False

    def ring(self, **fields):
        room = SimpleNamespace(id="!room", person=OWNER)
        self.line = legacy.line_for(Ring(signal("invite", **INVITE | fields), room, self, CONFIG))
        return self.line

    def tell(self, *args, **fields):
        self.line.take(signal(*args, **fields))

    def choose_us(self):
        self.tell("select_answer", selected_party_id=self.sent[0][1]["party_id"])

    def kinds(self):
        return [kind.removeprefix("m.call.") for kind, _ in self.sent]

    async def has_ended(self):
        done, _ = await asyncio.wait([task := asyncio.create_task(self.line.ended())], timeout=0)
        task.cancel()
        return bool(done)

    async def fails_to_answer(self):
        with pytest.raises(CallEnded) as raised:
            async with self.line.answered():
                pass
        assert not self.is_running
        return raised.value.ending

    async def turn_servers(self):
        return {}

    async def send(self, room, content, part, last_check, *, kind):
        self.before_sending()
        await last_check()
        self.after_checking()
        self.sent.append((kind, content))

    @asynccontextmanager
    async def start_media(self, endpoint):
        self.is_running = True
        try:
            yield self
        finally:
            self.is_running = False

    async def request(self, name, data=None, seconds=None):
        self.requests.append((name, data))
        if self.failure.done():
            raise self.failure.result()
        if name == "connected":
            self.while_connecting()
        return {"sdp": "ours"}

    async def ended(self):
        return await asyncio.shield(self.failure)


@pytest.fixture
async def scene(monkeypatch):
    scene = Scene()
    monkeypatch.setattr(legacy, "start_media", scene.start_media)
    monkeypatch.setattr(legacy, "_CHOICE_SECONDS", 0.01)
    scene.ring()
    return scene


@pytest.mark.parametrize(
    "fields",
    [{"invitee": "@carol:example.org"}, {"call_id": 7}, {"lifetime": None}, {"lifetime": "60"}],
)
async def test_an_invite_that_is_anothers_or_malformed_has_no_line(scene, fields):
    assert scene.ring(**fields) is None


async def test_it_rings_for_its_lifetime_up_to_a_limit(scene):
    assert scene.ring(invitee=OWNER).rings_until == NOW + timedelta(minutes=1)
    assert scene.ring(lifetime=10**30).rings_until == NOW + legacy.LONGEST_RING


async def test_an_encrypted_room_takes_no_plain_invite_even_if_that_is_learnt_late(scene):
    def learn():
        scene.roster = Roster(is_encrypted=True)

    scene.before_sending = learn
    assert await scene.fails_to_answer() is Ending.LINE_FAILED
    assert not scene.sent
    assert scene.ring() is None
    assert scene.ring(was_encrypted=True)


async def test_we_answer_and_hang_up_as_one_party_in_the_owners_name(scene):
    async with scene.line.answered():
        pass
    assert scene.kinds() == ["answer", "hangup"]
    marks = [(each["party_id"], each["dailiao.on_behalf_of"]) for _, each in scene.sent]
    assert marks == [(marks[0][0], OWNER)] * 2


async def test_only_the_callers_allowed_candidates_reach_the_media_however_early(scene):
    sdp = f"v=0\r\na={candidate('10.1.0.1')}\r\na={candidate('10.2.0.1')}\r\n"
    scene.ring(offer={"sdp": sdp}, was_encrypted=True)

    def trickle(host, *sender, was_encrypted=True, **fields):
        lines = [{"candidate": candidate(host)}, {"candidate": ""}, None]
        scene.tell("candidates", *sender, was_encrypted=was_encrypted, candidates=lines, **fields)

    trickle("10.1.0.2")
    trickle("10.2.0.2")
    trickle("10.1.0.3", "@carol:example.org")
    trickle("10.1.0.4", party_id="tablet")
    trickle("10.1.0.5", call_id="another")
    trickle("10.1.0.6", was_encrypted=False)

    def hosts():
        return [data["ip"] for name, data in scene.requests if name == "candidate"]

    async with scene.line.answered():
        trickle("10.1.0.7")
        await eventually(lambda: "10.1.0.7" in hosts())
    assert hosts() == ["10.1.0.2", "10.1.0.1", "10.1.0.7"]
    assert scene.requests[0] == ("answer", {"sdp": "v=0\r\n", "servers": []})


@pytest.mark.parametrize(
    ("news", "ending"),
    [
        (signal("answer", OWNER), Ending.OWNER_CAME),
        (signal("reject", OWNER), Ending.OWNER_CAME),
        (signal("hangup", OWNER, party_id=None), Ending.OWNER_CAME),
        (signal("select_answer", selected_party_id="theirs"), Ending.OWNER_CAME),
        (signal("hangup"), Ending.CALLER_LEFT),
    ],
)
async def test_nothing_is_sent_if_the_ring_ends_at_the_last_moment(scene, news, ending):
    scene.before_sending = lambda: scene.line.take(news)
    assert await scene.fails_to_answer() is ending
    assert not scene.sent


@pytest.mark.parametrize(
    ("choice", "kinds"), [("theirs", ["answer"]), (None, ["answer"]), ("us", ["answer", "hangup"])]
)
async def test_if_the_owner_answers_too_we_hang_up_only_when_chosen(scene, choice, kinds):
    def race():
        scene.tell("answer", OWNER)
        if choice == "us":
            scene.choose_us()
        elif choice:
            scene.tell("select_answer", selected_party_id=choice)

    scene.while_connecting = race
    assert await scene.fails_to_answer() is Ending.OWNER_CAME
    assert scene.kinds() == kinds


async def test_our_own_answer_and_a_strangers_hangup_end_nothing(scene):
    async with scene.line.answered():
        scene.tell("answer", OWNER, party_id=scene.sent[0][1]["party_id"])
        scene.tell("hangup", "@carol:example.org")
        scene.tell("hangup", call_id="another")
        assert not await scene.has_ended()
        scene.tell("hangup")
        assert await scene.has_ended()
    assert scene.kinds() == ["answer"]


async def test_media_that_fails_before_the_answer_leaves_the_call_ringing(scene):
    scene.failure.set_result(CallEnded(Ending.LINE_FAILED))
    assert await scene.fails_to_answer() is Ending.LINE_FAILED
    assert not scene.sent
    assert not await scene.has_ended()


async def test_an_answer_that_may_be_lost_gets_no_hangup_that_would_stop_the_ringing(scene):
    def lose_it():
        scene.after_checking = lambda: None
        raise Unreachable("502")

    scene.after_checking = lose_it
    with pytest.raises(Unreachable):
        async with scene.line.answered():
            pass
    assert not scene.sent
    assert not await scene.has_ended()


async def test_each_later_offer_is_answered_without_its_candidates_up_to_a_limit(scene):
    offer = {"type": "offer", "sdp": f"v=0\na={candidate('10.2.0.1')}\n"}
    async with scene.line.answered():
        for _ in range(legacy.MOST_OFFERS):
            scene.tell("negotiate", description=offer)
        await eventually(lambda: scene.kinds().count("negotiate") == legacy.MOST_OFFERS)
        assert scene.requests[-1] == ("renegotiate", {"sdp": "v=0\r\n"})
        scene.tell("negotiate", description=offer)
        assert (await scene.line.ended()).ending is Ending.LINE_FAILED
    assert scene.kinds()[-1] == "hangup"
