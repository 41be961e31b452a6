import pytest

from bridge.core.devices import Device
from bridge.matrix.crypto.olm import Olm
from bridge.matrix.crypto.sessions import Peer
from tests.matrix.crypto.rig import ALICE, BOB, CAROL, KeyServer


@pytest.fixture
def handsets():
    server = KeyServer()
    return server.add(ALICE, "A"), server.add(BOB, "B")


async def sealed(sender, receiver, text):
    (peer,) = await sender.peers.devices_of(receiver.device.user)
    if not sender.olm.has_session(peer):
        await sender.peers.connect(peer.user_id, [peer])
    await sender.peers.send_encrypted([peer], "m.note", {"text": text})
    return receiver.inbox.pop()


async def passes(sender, receiver):
    return receiver.olm.decrypt_payload(await sealed(sender, receiver, "hi"))["content"] == {
        "text": "hi"
    }


async def test_a_channel_works_both_ways_across_restarts(handsets):
    alice, bob = handsets
    identity = bob.olm.ed25519
    for sender, receiver in [(alice, bob), (bob, alice)] * 2:
        assert await passes(sender, receiver)
        receiver.commit()
        alice.restart()
        bob.restart()

    assert bob.olm.ed25519 == identity
    assert len(bob.olm.sessions.of(Peer(ALICE, alice.olm.curve25519))) == 1


async def test_a_message_opens_again_if_a_crash_came_before_the_commit(handsets):
    alice, bob = handsets
    event = await sealed(alice, bob, "hi")
    payload = bob.olm.decrypt_payload(event)
    assert bob.olm.decrypt_payload(event) is None
    bob.restart()

    assert bob.olm.decrypt_payload(event) == payload


async def test_a_one_time_key_stays_spent_after_a_restart(handsets):
    alice, bob = handsets
    stock = dict(bob.one_time_keys)
    assert await passes(alice, bob)
    bob.commit()
    bob.restart()
    bob.one_time_keys = stock
    await alice.peers.connect(BOB, await alice.peers.devices_of(BOB))

    assert bob.olm.decrypt_payload(await sealed(alice, bob, "on the same key")) is None


async def test_a_message_under_another_senders_name_is_refused(handsets):
    alice, bob = handsets

    assert bob.olm.decrypt_payload(await sealed(alice, bob, "hi") | {"sender": CAROL}) is None


@pytest.mark.parametrize("garbage", [None, 7, "", "AAAA", "\ud800", [], {}])
async def test_garbage_leaves_the_channel_working(handsets, garbage):
    alice, bob = handsets
    event, ours = await sealed(alice, bob, "hi"), bob.olm.curve25519
    content = event["content"]
    contents = [garbage, *(content | {field: garbage} for field in content)]
    for message in [garbage, *({"type": kind, "body": garbage} for kind in (0, 1, 2))]:
        contents.append(content | {"ciphertext": {ours: message}})
    for each in contents:
        assert bob.olm.decrypt_payload(event | {"content": each}) is None

    assert await passes(alice, bob)


async def test_a_new_device_inherits_neither_keys_nor_sessions(handsets):
    alice, bob = handsets
    assert await passes(alice, bob)
    successor = Olm(Device(BOB, "NEW"), bob.vault)

    assert successor.ed25519 != bob.olm.ed25519
    assert [name for name, _ in bob.vault.all("olm:")] == ["olm:account"]
