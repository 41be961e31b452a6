import json
from datetime import timedelta

import pytest
from signedjson.key import encode_verify_key_base64, generate_signing_key, get_verify_key
from signedjson.sign import sign_json
from unpaddedbase64 import encode_base64

from bridge.core.devices import Device
from bridge.matrix.crypto.olm import OLM, Olm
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


async def test_a_payload_carries_the_senders_signed_keys(handsets):
    alice, bob = handsets
    alice.olm.cross_signatures = {"ed25519:self-signing": "signature"}
    statement = bob.olm.decrypt_payload(await sealed(alice, bob, "hi"))["sender_device_keys"]

    assert statement["keys"] == alice.olm.device_keys()["keys"]
    assert statement["signatures"][ALICE].keys() == {"ed25519:self-signing", "ed25519:A"}


@pytest.mark.parametrize("wrong", [None, "user", "curve25519", "ed25519", "signature"])
async def test_a_payload_with_a_false_statement_of_its_device_is_refused(handsets, wrong):
    alice, bob = handsets
    (peer,) = await alice.peers.devices_of(BOB)
    await alice.peers.connect(BOB, [peer])
    key, other = generate_signing_key("A"), generate_signing_key("A")
    ed25519 = encode_verify_key_base64(get_verify_key(key))
    curve25519 = (bob if wrong == "curve25519" else alice).olm.curve25519
    statement = {
        "user_id": CAROL if wrong == "user" else ALICE,
        "device_id": "A",
        "keys": {"ed25519:A": ed25519, "curve25519:A": curve25519},
    }
    payload = {
        "type": "m.note",
        "sender": ALICE,
        "recipient": BOB,
        "recipient_keys": {"ed25519": bob.olm.ed25519},
        "keys": {"ed25519": bob.olm.ed25519 if wrong == "ed25519" else ed25519},
        "sender_device_keys": sign_json(statement, ALICE, other if wrong == "signature" else key),
    }
    (session,) = alice.olm.sessions.of(Peer(BOB, peer.curve25519))
    kind, body = session.encrypt(json.dumps(payload).encode()).to_parts()
    ciphertext = {peer.curve25519: {"type": kind, "body": encode_base64(body)}}
    content = {"algorithm": OLM, "sender_key": alice.olm.curve25519, "ciphertext": ciphertext}

    opened = bob.olm.decrypt_payload({"sender": ALICE, "content": content})
    assert (opened is None) == (wrong is not None)


async def test_a_used_fallback_key_is_replaced_at_most_hourly_and_still_opens():
    server = KeyServer()
    alice, bob, carol = (server.add(user, "D") for user in (ALICE, BOB, CAROL))
    fallback = bob.olm.fallback_keys(is_used=True)
    bob.commit()
    bob.restart()
    assert bob.olm.fallback_keys(is_used=True) == fallback  # The upload may have been lost.
    bob.olm.mark_published()
    assert bob.olm.fallback_keys(is_used=True) == {}
    events = []
    for sender in (alice, carol):
        bob.one_time_keys = dict(fallback)
        events.append(await sealed(sender, bob, "hi"))

    server.clock.now += timedelta(hours=2)
    assert bob.olm.fallback_keys(is_used=False) == {}
    assert bob.olm.fallback_keys(is_used=True).keys().isdisjoint(fallback)
    assert bob.olm.fallback_keys(is_used=True)
    assert all(map(bob.olm.decrypt_payload, events))


async def test_a_strangers_session_is_pruned_long_before_that_of_a_device_we_write_to():
    server = KeyServer()
    alice, bob, carol = (server.add(user, "D") for user in (ALICE, BOB, CAROL))
    assert await passes(bob, alice)
    assert await passes(carol, bob)
    server.clock.now += timedelta(days=91)
    bob.olm.sessions.prune()

    assert bob.olm.sessions.of(Peer(ALICE, alice.olm.curve25519))
    assert not bob.olm.sessions.of(Peer(CAROL, carol.olm.curve25519))
