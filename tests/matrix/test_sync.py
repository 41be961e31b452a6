"""From a sync's answer to a batch."""

import asyncio
from unittest.mock import AsyncMock, Mock

import pytest

from bridge.core.clock import system_clock
from bridge.core.devices import Device
from bridge.core.events import Redaction
from bridge.core.vault import Vault
from bridge.matrix.backlogs import Backlogs
from bridge.matrix.gaps import Gaps
from bridge.matrix.rosters import Rosters
from bridge.matrix.sync import Sync
from tests.matrix.homeserver import BOB, BOT, Homeserver

ROOM = "!room"


@pytest.fixture
def server():
    server = Homeserver()
    server.member(ROOM, BOT, "join")
    return server


def sync_with(server, tasks, late=None):
    crypto = Mock(device=Device(BOT, "DEVICE"), vault=Vault(), receive_sync=AsyncMock())
    crypto.reader.begin.return_value, crypto.reader.staged.return_value = late or {}, {}
    rosters = Rosters(server)
    backlogs = Backlogs(server, rosters, None, Gaps(Vault()), system_clock, tasks, lambda: None)
    return Sync(rosters, crypto, backlogs, None)


async def test_a_receipt_beside_typing_does_not_end_the_typing(server):
    typing = {"type": "m.typing", "content": {"user_ids": [BOB]}}
    receipt = {"type": "m.receipt", "content": {"$event": {"m.read": {BOB: {"ts": 1}}}}}

    def answer(*events):
        return {"next_batch": "s1", "rooms": {"join": {ROOM: {"ephemeral": {"events": [*events]}}}}}

    async with asyncio.TaskGroup() as tasks:
        sync = sync_with(server, tasks)
        await sync.rosters.get(ROOM)
        (activity,) = (await sync.read(answer(typing, receipt), "s1")).activities
        assert activity.typing == {BOB}
        assert not (await sync.read(answer(receipt), "s1")).activities


async def test_a_late_key_in_a_room_that_hangs_waits_with_that_room(server):
    server.faults["state"] = released = asyncio.Event()
    async with asyncio.TaskGroup() as tasks:
        sync = sync_with(server, tasks, late={ROOM: [Redaction("$late")]})
        batch = await sync.read({"next_batch": "s1"}, "s1")
        released.set()

    assert (batch.activities, batch.unread) == ([], [ROOM])
    sync.crypto.reader.postpone.assert_called_once_with(ROOM)
    (activity,) = (await sync.read({"next_batch": "s1"}, "s1")).activities
    assert activity.events == [Redaction("$late")]


async def test_a_join_that_no_sync_showed_is_learnt_when_that_member_writes(server):
    server.member(ROOM, BOB, "invite")
    said = {"type": "m.room.message", "event_id": "$said", "sender": BOB, "content": {}}
    answer = {"next_batch": "s2", "rooms": {"join": {ROOM: {"timeline": {"events": [said]}}}}}
    async with asyncio.TaskGroup() as tasks:
        sync = sync_with(server, tasks)
        assert BOB in (await sync.rosters.get(ROOM)).invited
        server.member(ROOM, BOB, "join")
        (activity,) = (await sync.read(answer, "s1")).activities
    assert BOB in activity.roster.joined
