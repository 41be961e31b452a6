"""A call's keys, on their way in by Olm."""

import pytest

from bridge.matrix.crypto.machine import Machine
from bridge.matrix.events import CALL_KEYS, parse_event
from tests.matrix.crypto.rig import ALICE, BOB, ROOM, KeyServer

CONTENT = {"room_id": ROOM, "keys": {"index": 0, "key": "k"}}


@pytest.fixture
def server():
    return KeyServer()


@pytest.fixture
def alice(server):
    return server.add(ALICE, "BRIDGE")


@pytest.fixture
def machine(server, alice):
    async def flush():
        alice.commit()

    return Machine(alice.device, alice, alice.vault, flush, None, server.clock)


def sync_of(*events):
    return {"to_device": {"events": list(events)}}


async def test_a_key_names_its_device_and_outlives_a_sync_that_is_repeated(server, alice, machine):
    phone, _ = server.add(BOB, "PHONE"), server.add(BOB, "LAPTOP")
    await phone.sender.send_to_device(ALICE, "BRIDGE", CALL_KEYS, CONTENT)
    for _ in range(2):
        await machine.receive_sync(sync_of(*alice.inbox))
    ((room, signal),) = machine.signals
    assert (room, signal.sender, signal.kind, signal.content) == (ROOM, BOB, CALL_KEYS, CONTENT)
    assert signal.device_key == await machine.device_key(BOB, "PHONE")
    assert signal.device_key != await machine.device_key(BOB, "LAPTOP")
    machine.committed()
    assert machine.signals == []


async def test_neither_a_plain_key_nor_a_ring_by_olm_is_a_signal(server, alice, machine):
    await server.add(BOB, "PHONE").sender.send_to_device(ALICE, "BRIDGE", "m.call.invite", CONTENT)
    plain = {"type": CALL_KEYS, "sender": BOB, "content": CONTENT}
    await machine.receive_sync(sync_of(plain, *alice.inbox))
    assert machine.signals == []
    assert parse_event(plain | {"event_id": "$1"}, ALICE, server.clock()) is None
