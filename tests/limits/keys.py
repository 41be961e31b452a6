"""Strangers send ten times what the spaces for their sessions, keys and refusals hold."""

import json
import time
from unittest.mock import AsyncMock

from bridge.core.devices import Device
from bridge.core.vault import Vault
from bridge.matrix.crypto.machine import Machine
from bridge.matrix.crypto.olm import Olm
from bridge.matrix.crypto.records import MEGABYTE
from bridge.matrix.crypto.sessions import Peer
from tests.matrix.crypto.rig import ALICE, BOB, CAROL, ROOM, Author, KeyServer

STRANGERS = 80_000


def report(what, vault, began):
    records = [json.dumps(record) for _, record in vault.all("")]
    size, seconds = sum(map(len, records)), time.process_time() - began
    print(f"\n{what}: {len(records)} records, {size / MEGABYTE:.1f} MB, {seconds:.0f} CPU seconds")
    return size


def saved(vault):
    vault.saved(vault.unsaved())


def stranger(number):
    return f"@user{number}:server{number % 1000}.example"


async def test_a_flood_of_room_keys_and_refusals_leaves_a_visitors_keys():
    vault, began = Vault(), time.process_time()
    client = AsyncMock()
    machine = Machine(
        Device(ALICE, "A"), client, vault, AsyncMock(), AsyncMock(), KeyServer().clock
    )
    known, new, key = Author(BOB), Author(CAROL), Author().key()
    machine.room_keys.add(known.key())
    machine.room_keys.decrypt(ROOM, known.write("one"))
    machine.room_keys.add(new.key())
    for number in range(STRANGERS):
        sender = stranger(number)
        machine.room_keys.add(key | {"sender": sender})
        refusal = {"type": "m.room_key.withheld", "sender": sender, "content": {"code": "m.no_olm"}}
        garbage = {"type": "m.room.encrypted", "sender": sender, "content": {"sender_key": "A"}}
        await machine.receive_sync({"to_device": {"events": [refusal, garbage]}})
        saved(vault)
    await machine.run_upkeep()

    assert report("room keys", vault, began) < 9 * MEGABYTE
    assert all(machine.room_keys.decrypt(ROOM, each.write("two")) for each in (known, new))
    assert [call.args[1] for call in client.request.call_args_list] == ["/keys/upload"]


async def test_a_flood_of_olm_sessions_leaves_a_visitors_session():
    server, began = KeyServer(), time.process_time()
    ours, bob = server.add(ALICE, "A"), server.add(BOB, "B")
    await ours.sender.send_to_device(BOB, "B", "m.note", {})
    (session,) = ours.olm.sessions.of(peer := Peer(BOB, bob.olm.curve25519))
    for number in range(STRANGERS):
        ours.olm.sessions.save(Peer(stranger(number), "key"), session)
        saved(ours.vault)

    assert report("Olm sessions", ours.vault, began) < 9 * MEGABYTE
    assert Olm(ours.device, ours.vault).sessions.of(peer)
