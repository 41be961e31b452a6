import asyncio
from dataclasses import replace
from datetime import timedelta

import pytest

from bridge.core.events import ON_BEHALF_OF
from bridge.core.rooms import Roster
from bridge.core.vault import Vault
from bridge.matrix.crypto import peers
from bridge.matrix.crypto.room_keys import RoomKeys
from bridge.matrix.errors import Denied, Unreachable
from bridge.matrix.rosters import parse_roster
from tests.matrix.crypto.rig import ALICE, BOB, FAR, ROOM, Clock, KeyServer, room_event
from tests.support.waiting import eventually


class Chat:
    def __init__(self):
        self.server = KeyServer()
        self.ours = self.server.add(ALICE, "BRIDGE")
        self.phone = self.server.add(BOB, "PHONE")
        self.roster = Roster(joined=frozenset({ALICE, BOB}))

    async def send(self, owner=None):
        said = {"body": "hi", ON_BEHALF_OF: owner}
        self.ours.peers.forget(BOB)  # As a sync does, when his devices have changed.
        content = await self.ours.sender.encrypt(ROOM, self.roster, "m.room.message", said)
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


async def test_a_device_without_a_key_to_claim_is_told_so_once(chat):
    laptop = chat.server.add(BOB, "LAPTOP")
    laptop.one_time_keys = {}
    await chat.send()
    chat.ours.commit()
    chat.ours.restart()
    await chat.send()

    ((kind, content),) = [(each["type"], each["content"]) for each in laptop.inbox]
    assert (kind, content["code"]) == ("m.room_key.withheld", "m.no_olm")
    assert content.keys() == {"algorithm", "code", "sender_key"}


@pytest.mark.parametrize(
    ("settings", "keys"),
    [
        ({"rotation_period_msgs": 2}, 3),
        ({"rotation_period_ms": 3 * 3600 * 1000}, 2),
        ({"rotation_period_ms": 1}, 6),
        ({"rotation_period_ms": 10**400, "rotation_period_msgs": 10**400}, 1),
        ({"rotation_period_ms": -1, "rotation_period_msgs": "2"}, 1),
    ],
)
async def test_a_key_is_retired_as_soon_as_the_room_asks(chat, settings, keys):
    roster = parse_roster([{"type": "m.room.encryption", "state_key": "", "content": settings}])
    chat.roster, events = replace(roster, joined=chat.roster.joined), []
    for _ in range(6):
        events.append(await chat.send())
        chat.server.clock.now += timedelta(hours=1)

    assert len({event["content"]["session_id"] for event in events}) == keys
    assert all(readable(chat.phone, *events))


@pytest.fixture
def far(chat, monkeypatch):
    """The device of a member on another server."""
    monkeypatch.setattr(peers, "REMOTE_SECONDS", 0.05)
    chat.roster = Roster(joined=frozenset({ALICE, BOB, FAR}))
    return chat.server.add(FAR, "FAR")


@pytest.mark.parametrize("fault", ["down", "hung"])
async def test_an_owner_whose_server_is_away_holds_no_reply_and_gets_the_key_later(
    chat, far, fault
):
    getattr(chat.server, fault).add("far.example")
    replies = [await chat.send(FAR), await chat.send(FAR)]
    assert all(readable(chat.phone, *replies))
    assert chat.server.asked.count("far.example") == 1
    with pytest.raises(Unreachable):
        await chat.ours.sender.send_owed(FAR)

    chat.ours.restart()
    getattr(chat.server, fault).clear()
    assert chat.ours.sender.owed_users() == {FAR}
    await chat.ours.sender.send_owed(FAR)
    assert all(readable(far, *replies))
    assert chat.ours.sender.owed_users() == set()


@pytest.mark.parametrize("goes", ["member", "device"])
async def test_an_owed_key_opens_nothing_from_after_its_holder_went(chat, far, goes):
    chat.server.down.add("far.example")
    before = await chat.send(FAR)
    chat.server.down.clear()
    if goes == "member":
        chat.roster = Roster(joined=frozenset({ALICE, BOB}))
        after = await chat.send(FAR)
        await chat.ours.sender.send_owed(FAR)
    else:
        await chat.ours.sender.send_owed(FAR)
        del chat.server.devices[FAR]["FAR"]
        chat.ours.peers.forget(FAR)
        after = await chat.send(FAR)

    assert readable(far, before, after) == [True, False]


@pytest.mark.parametrize("fault", ["down", "hung"])
async def test_a_reply_waits_for_a_visitor_whose_server_is_away(chat, far, fault):
    getattr(chat.server, fault).add("far.example")
    with pytest.raises(Unreachable):
        await chat.send(BOB)

    getattr(chat.server, fault).clear()
    chat.server.clock.now += peers.LEFT_ALONE
    assert readable(far, await chat.send(BOB)) == [True]


async def test_a_hung_server_gets_one_query_and_delays_no_other_room(chat):
    chat.server.hung.add("far.example")
    waiting = [
        asyncio.create_task(chat.ours.peers.devices_of(f"@user{number}:far.example"))
        for number in range(20)
    ]
    await eventually(lambda: chat.server.asked)

    assert readable(chat.phone, await chat.send()) == [True]
    assert chat.server.asked.count("far.example") == 1
    assert all(task.cancel() for task in waiting)
    await asyncio.wait(waiting)


async def test_a_room_with_a_crowd_of_members_is_refused_before_their_servers_are_asked(chat):
    chat.roster = Roster(joined=frozenset(f"@user:server{number}.example" for number in range(51)))
    with pytest.raises(Denied):
        await chat.send()

    assert chat.server.asked == []
