from datetime import timedelta

import pytest

from bridge.core.devices import Device
from bridge.core.events import Locked
from bridge.core.vault import Vault
from bridge.matrix.crypto.reading import KEY_WAIT, Reader
from bridge.matrix.crypto.room_keys import RoomKeys
from bridge.matrix.crypto.withheld import WithheldKeys
from tests.matrix.crypto.rig import ALICE, ROOM, Author, Clock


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
    assert not any(each.was_overdue for each in unlocked)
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
    assert (unlocked.event.text, unlocked.was_overdue) == ("hello", True)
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
