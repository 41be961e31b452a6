from datetime import timedelta

import pytest

from bridge.core.vault import Vault
from bridge.matrix.crypto.room_keys import KEPT_UNTRIED, KEPT_UNUSED, RoomKeys
from tests.matrix.crypto.rig import CAROL, ROOM, Author, Clock

ELSEWHERE = "!elsewhere:example.org"


@pytest.fixture
def keys():
    return RoomKeys(Vault(), Clock())


@pytest.fixture
def bob(keys):
    author = Author()
    keys.add(author.key())
    return author


def test_a_key_opens_only_its_own_senders_events(keys, bob):
    event = bob.write("hello")

    assert keys.decrypt(ROOM, event | {"sender": CAROL}) is None
    assert keys.decrypt(ROOM, event)["content"]["body"] == "hello"


def test_a_key_passed_on_by_someone_else_neither_opens_nor_blocks(keys):
    bob = Author()
    key, event = bob.key(), bob.write("hello")
    keys.add(key | {"sender": CAROL})
    assert keys.decrypt(ROOM, event) is None

    keys.add(key)
    assert keys.decrypt(ROOM, event)["content"]["body"] == "hello"


def test_an_event_moved_to_another_room_is_not_read(keys, bob):
    key, event = bob.key(ELSEWHERE), bob.write("hello")
    assert keys.decrypt(ELSEWHERE, event) is None

    keys.add(key)
    assert keys.decrypt(ELSEWHERE, event)["content"] == {}


def test_a_ciphertext_is_read_under_one_event_id_only_even_after_a_restart():
    vault, bob = Vault(), Author()
    key, event = bob.key(), bob.write("hello")
    before = RoomKeys(vault, Clock())
    before.add(key)
    before.decrypt(ROOM, event)
    after = RoomKeys(Vault({name: r for name, r in vault.unsaved().items() if r}), Clock())
    after.add(key)

    assert after.decrypt(ROOM, event | {"event_id": "$replay"})["content"] == {}
    assert after.decrypt(ROOM, event)["content"]["body"] == "hello"


@pytest.mark.parametrize("order", [1, -1])
def test_the_earliest_copy_of_a_key_is_kept(keys, order):
    bob = Author()
    early, first, late = bob.key(), bob.write("first"), bob.key()
    for key in [early, late][::order]:
        keys.add(key)

    assert keys.decrypt(ROOM, first)["content"]["body"] == "first"


@pytest.mark.parametrize("garbage", ["", "AAAA", "\ud800", None, {}])
def test_garbage_opens_nothing_and_raises_nothing(keys, bob, garbage):
    keys.add(bob.key() | {"content": {"room_id": garbage, "session_key": garbage}})
    event = bob.write("hello")
    for field in event["content"]:
        spoiled = event | {"content": event["content"] | {field: garbage}}
        assert keys.decrypt(ROOM, spoiled) is None


def test_a_key_goes_when_long_unused_or_when_its_room_is_discarded():
    clock, idle, busy = Clock(), Author(), Author()
    keys = RoomKeys(Vault(), clock)
    keys.add(idle.key())
    keys.add(busy.key())
    clock.now += KEPT_UNUSED
    keys.decrypt(ROOM, busy.write("one"))
    clock.now += timedelta(seconds=1)
    keys.prune()
    keys.discard(ELSEWHERE)
    assert keys.decrypt(ROOM, idle.write("two")) is None
    assert keys.decrypt(ROOM, busy.write("two"))

    keys.discard(ROOM)
    assert keys.decrypt(ROOM, busy.write("three")) is None


def test_a_key_that_has_never_opened_anything_goes_sooner():
    clock, stranger, bob = Clock(), Author(CAROL), Author()
    keys = RoomKeys(Vault(), clock)
    keys.add(stranger.key())
    keys.add(bob.key())
    keys.decrypt(ROOM, bob.write("one"))
    clock.now += KEPT_UNTRIED + timedelta(seconds=1)
    keys.prune()

    assert keys.decrypt(ROOM, stranger.write("two")) is None
    assert keys.decrypt(ROOM, bob.write("two"))
