from datetime import timedelta

import pytest

from bridge.core.devices import Device
from bridge.core.events import Locked, Withheld
from bridge.core.vault import Vault
from bridge.matrix.crypto import reading
from bridge.matrix.crypto.reading import KEY_WAIT, Reader
from bridge.matrix.crypto.room_keys import RoomKeys
from bridge.matrix.crypto.withheld import WithheldKeys
from bridge.matrix.rosters import parse_roster
from tests.matrix.crypto.rig import ALICE, BOB, CAROL, FAR, ROOM, Author, Clock


class Syncs:
    """A reader, driven batch by batch as the sync loop does."""

    def __init__(self):
        self.clock = Clock()
        self.keys = RoomKeys(Vault(), self.clock)
        self.withheld = WithheldKeys(Vault(), self.clock)
        self.device = Device(ALICE, "BRIDGE", linked_at=self.clock())
        self.roster = None
        self.stored = {}
        self.restart()

    def restart(self):
        self._reader = Reader(self.device, Vault(self.stored), self.keys, self.withheld, self.clock)

    def batch(self, *sources, key=None, commits=True, room=ROOM, postpones=False):
        if key:
            self.keys.add(key)
        events = self._reader.begin(has_new_keys=bool(key)).get(room, [])
        if postpones:
            self._reader.postpone(room)
        events += [self._reader.read(room, source, self.roster) for source in sources]
        if commits:
            changed = self.stored | self._reader.staged()
            self.stored = {name: record for name, record in changed.items() if record}
            self._reader.committed()
        return events


@pytest.fixture
def syncs():
    return Syncs()


@pytest.fixture
def bob():
    return Author()


def test_an_event_with_its_key_is_read_at_once(syncs, bob):
    key = bob.key()
    (message,) = syncs.batch(bob.write("hello"), key=key)

    assert (message.text, message.was_encrypted) == ("hello", True)
    assert syncs.stored == {}


def test_locked_events_open_once_and_in_order_after_a_restart(syncs, bob):
    key, texts = bob.key(), [str(number) for number in range(12)]
    assert {type(event) for event in syncs.batch(*map(bob.write, texts))} == {Locked}
    assert syncs.batch(key=Author().key()) == []
    syncs.stored = dict(sorted(syncs.stored.items()))  # A database keeps no order.
    syncs.restart()

    unlocked = syncs.batch(key=key)
    assert [each.event.text for each in unlocked] == texts
    assert syncs.batch(key=key) == []
    assert syncs.stored == {}


def test_an_overdue_event_is_announced_once_and_may_still_open(syncs, bob):
    key = bob.key()
    (locked,) = syncs.batch(bob.write("hello"))
    syncs.clock.now += KEY_WAIT - timedelta(seconds=1)
    assert syncs.batch() == []

    syncs.clock.now += timedelta(seconds=1)
    (overdue,) = syncs.batch()
    assert (overdue.id, overdue.is_overdue, locked.is_overdue) == (locked.id, True, False)
    syncs.restart()
    assert syncs.batch() == []

    (unlocked,) = syncs.batch(key=key)
    assert unlocked.event.text == "hello"
    assert unlocked.event.sent_at == locked.sent_at


def test_an_event_is_given_up_after_a_day_but_never_unannounced(syncs, bob):
    key = bob.key()
    syncs.batch(bob.write("hello"))
    syncs.clock.now += timedelta(days=1)

    assert [event.is_overdue for event in syncs.batch()] == [True]
    assert syncs.batch() == syncs.batch(key=key) == []
    assert syncs.stored == {}


def test_a_batch_that_failed_to_commit_comes_again(syncs, bob):
    key, source = bob.key(), bob.write("hello")

    def repeats(*sources, **options):
        failed = syncs.batch(*sources, commits=False, **options)
        return len(failed) == 1 and syncs.batch(*sources, **options) == failed

    assert repeats(source)
    syncs.clock.now += KEY_WAIT
    assert repeats()
    assert repeats(key=key)
    assert syncs.stored == {}


def test_a_flood_of_locked_events_is_reported_rather_than_kept(syncs):
    events = syncs.batch(*[Author().write("flood") for _ in range(501)])

    assert [event.is_overdue for event in events] == [False] * 500 + [True]
    assert len(syncs.stored) == 500


def test_large_locked_events_fill_a_rooms_space_sooner_and_no_other_rooms(syncs):
    events = syncs.batch(*[Author().write("x" * 45_000) for _ in range(40)])

    assert events[-1].is_overdue
    assert sum(map(len, syncs.stored.values())) < 2_200_000
    assert not syncs.batch(Author().write("hello"), room="!other:example.org")[0].is_overdue


def test_events_that_were_reported_make_way_for_those_still_awaited(syncs, monkeypatch):
    monkeypatch.setattr(reading, "_SIZE", 10 * 4096)
    events = syncs.batch(*[Author().write("flood") for _ in range(11)])
    assert [event.is_overdue for event in events] == [False] * 10 + [True]
    syncs.clock.now += KEY_WAIT

    assert len(syncs.batch()) == 10
    assert not syncs.batch(Author().write("hello"))[0].is_overdue


def test_a_postponed_room_opens_in_a_later_batch(syncs, bob):
    key = bob.key()
    syncs.batch(bob.write("hello"))
    syncs.batch(key=key, postpones=True)
    syncs.batch(postpones=True)

    assert [each.event.text for each in syncs.batch()] == ["hello"]
    assert syncs.batch() == []


def withholding(source, code, sender=BOB):
    about = {"room_id": ROOM, "session_id": source["content"]["session_id"]}
    return {"sender": sender, "content": {"code": code} | ({} if code == "m.no_olm" else about)}


@pytest.mark.parametrize("comes_first", [True, False])
@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("m.unverified", Withheld.UNVERIFIED),
        ("m.blacklisted", Withheld.BLOCKED),
        ("m.unauthorised", Withheld.REFUSED),
        ("org.example.new", Withheld.REFUSED),
    ],
)
def test_a_key_that_is_withheld_is_not_waited_for(syncs, bob, code, cause, comes_first):
    source = bob.write("hello")
    if not comes_first:
        syncs.batch(source)
    syncs.withheld.add(withholding(source, code))
    (locked,) = syncs.batch(source) if comes_first else syncs.batch()

    assert (locked.is_overdue, locked.withheld) == (True, cause)
    assert syncs.batch() == []


def test_a_key_that_lacks_a_channel_is_still_waited_for(syncs, bob):
    syncs.withheld.add(withholding(source := bob.write("hello"), "m.no_olm"))
    assert not syncs.batch(source)[0].is_overdue
    syncs.clock.now += KEY_WAIT

    assert [each.withheld for each in syncs.batch()] == [Withheld.NO_CHANNEL]


def test_nobody_can_withhold_anothers_key(syncs, bob):
    syncs.withheld.add(withholding(source := bob.write("hello"), "m.unverified", CAROL))
    (locked,) = syncs.batch(source)

    assert (locked.is_overdue, locked.withheld) == (False, None)


def portal(bot, *members):
    state = [
        {"type": "m.room.member", "state_key": user, "content": {"membership": "join"}}
        for user in members
    ]
    bridge = {"type": "m.bridge", "state_key": "whatsapp", "content": {"bridgebot": bot}}
    return parse_roster([*state, bridge])


@pytest.mark.parametrize("is_late", [False, True])
def test_a_bridges_key_opens_its_users_messages(syncs, is_late):
    syncs.roster, bridge = portal(CAROL, ALICE, BOB, CAROL), Author(CAROL)
    key, source = bridge.key(), bridge.write("hello") | {"sender": BOB}
    if is_late:
        syncs.batch(source)
        syncs.restart()
    message = syncs.batch(key=key)[0].event if is_late else syncs.batch(source, key=key)[0]

    assert (message.sender, message.text) == (BOB, "hello")


@pytest.mark.parametrize(
    ("roster", "sharer", "sender"),
    [
        pytest.param(portal("", ALICE, BOB, CAROL), CAROL, BOB, id="no bridge"),
        pytest.param(portal(CAROL, ALICE, BOB), CAROL, BOB, id="no member"),
        pytest.param(portal(FAR, ALICE, BOB, FAR), FAR, BOB, id="another server's user"),
        pytest.param(portal(CAROL, ALICE, BOB, CAROL), CAROL, ALICE, id="the owner"),
        pytest.param(portal(ALICE, ALICE, BOB), ALICE, BOB, id="the owner as bridge"),
    ],
)
def test_a_members_key_opens_nobody_elses_message(syncs, roster, sharer, sender):
    syncs.roster, author = roster, Author(sharer)
    key = author.key()
    (event,) = syncs.batch(author.write("!resume") | {"sender": sender}, key=key)

    assert isinstance(event, Locked)
    assert syncs.batch(key=key) == []


def test_the_bot_believes_in_no_bridge(syncs):
    syncs.device, syncs.roster = Device(ALICE, "BOT"), portal(CAROL, ALICE, BOB, CAROL)
    syncs.restart()
    key = (bridge := Author(CAROL)).key()

    assert isinstance(syncs.batch(bridge.write("!on") | {"sender": BOB}, key=key)[0], Locked)
