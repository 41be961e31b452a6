import pytest

from bridge.core.rooms import Roster
from bridge.core.vault import Vault
from bridge.matrix.crypto.room_keys import RoomKeys
from bridge.matrix.errors import Unreachable
from tests.matrix.crypto.rig import ALICE, BOB, ROOM, Clock, KeyServer, room_event


class Chat:
    def __init__(self):
        self.server = KeyServer()
        self.ours = self.server.add(ALICE, "BRIDGE")
        self.phone = self.server.add(BOB, "PHONE")
        self.roster = Roster(joined=frozenset({ALICE, BOB}))

    async def send(self):
        self.ours.peers.forget(BOB)  # As a sync does, when his devices have changed.
        content = await self.ours.sender.encrypt(
            ROOM, self.roster, "m.room.message", {"body": "hi"}
        )
        return room_event(ALICE, content)


@pytest.fixture
def chat():
    return Chat()


def readable(handset, *events):
    keys = RoomKeys(Vault(), Clock())
    for message in handset.inbox:
        if message["type"] == "m.room.encrypted":
            keys.add(handset.olm.decrypt_payload(message))
    return [bool(keys.decrypt(ROOM, event)) for event in events]


async def test_a_key_is_shared_once_and_retired_after_a_hundred_messages(chat):
    events = [await chat.send() for _ in range(101)]

    assert len({event["content"]["session_id"] for event in events[:100]}) == 1
    assert len(chat.phone.inbox) == 2
    assert all(readable(chat.phone, *events))


async def test_a_device_that_goes_cannot_read_what_follows(chat):
    laptop = chat.server.add(BOB, "LAPTOP")
    before = await chat.send()
    del chat.server.devices[BOB]["LAPTOP"]
    after = await chat.send()

    assert readable(laptop, before, after) == [True, False]
    assert readable(chat.phone, before, after) == [True, True]


async def test_a_member_who_leaves_cannot_read_what_follows(chat):
    before = await chat.send()
    chat.roster = Roster(joined=frozenset({ALICE}))

    assert readable(chat.phone, before, await chat.send()) == [True, False]


async def test_a_new_device_reads_only_what_follows(chat):
    before = await chat.send()
    laptop = chat.server.add(BOB, "LAPTOP")

    assert readable(laptop, before, await chat.send()) == [False, True]


async def test_a_message_waits_until_one_device_of_each_member_has_the_key(chat):
    chat.phone.one_time_keys = {}
    with pytest.raises(Unreachable):
        await chat.send()

    laptop = chat.server.add(BOB, "LAPTOP")
    assert readable(laptop, await chat.send()) == [True]


async def test_a_failed_share_is_made_good(chat):
    chat.server.refuses_messages = Unreachable("502")
    with pytest.raises(Unreachable):
        await chat.send()

    chat.server.refuses_messages = None
    assert readable(chat.phone, await chat.send()) == [True]
