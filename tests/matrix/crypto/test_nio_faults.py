"""Each test shows a fault of nio's that we work around. Once it fails, the workaround can go."""

import inspect
import re

import nio
import pytest
import vodozemac
from nio.crypto import OlmDevice, Sas
from unpaddedbase64 import decode_base64

from bridge.matrix.crypto.olm import MEGOLM, Olm
from tests.matrix.crypto.rig import ALICE, BOB, ROOM, Author, KeyServer


async def first_message(kind, content):
    server = KeyServer()
    alice, bob = server.add(ALICE, "A"), server.add(BOB, "B")
    devices = await alice.peers.devices_of([BOB])
    await alice.peers.connect(devices)
    await alice.peers.send_encrypted(devices, kind, content)
    return bob, nio.OlmEvent.from_dict(bob.inbox.pop())


@pytest.fixture
def comparison():
    """nio's two sides, and the `accept` between them."""
    a, b = (OlmDevice(ALICE, name, {"ed25519": name, "curve25519": name}) for name in "AB")
    starter = Sas(ALICE, "A", "A", b)
    start = {"sender": ALICE, "content": starter.start_verification().content}
    event = nio.KeyVerificationStart.from_dict(start)
    accepter = Sas.from_key_verification_start(ALICE, "B", "B", a, event)
    accept = accepter.accept_verification().content
    accepter.establish_sas(starter.pubkey)
    return accepter, accept


async def test_nio_saves_the_account_before_the_one_time_key_is_spent():
    """For `Olm.decrypt_payload`."""
    bob, event = await first_message("m.dummy", {})
    assert bob.olm.decrypt_event(event)
    saved = bob.olm.store.load_account()

    message = event.ciphertext[bob.olm.curve25519]
    again = vodozemac.AnyOlmMessage.from_parts(message["type"], decode_base64(message["body"]))
    assert saved.create_inbound_session(event.sender_key, again)
    with pytest.raises(vodozemac.SessionCreationException):
        bob.olm.account.create_inbound_session(event.sender_key, again)


async def test_nio_keeps_a_room_key_without_its_sender(monkeypatch):
    """For `Olm._handle_olm_event` and `RoomKeys`."""
    author = Author(ALICE)
    key = author.key()["content"]
    session = author.write("")["content"]["session_id"]
    bob, event = await first_message(
        "m.room_key", key | {"algorithm": MEGOLM, "session_id": session}
    )
    kept = []
    monkeypatch.delattr(Olm, "_handle_olm_event")
    monkeypatch.setattr(bob.olm, "save_inbound_group_session", kept.append)
    bob.olm.decrypt_event(event)

    assert [each.room_id for each in kept] == [ROOM]
    assert ALICE not in vars(kept[0]).values()


def test_nio_raises_on_a_malformed_olm_message():
    """For the broad `except` in `Olm.decrypt_payload`."""
    bob = KeyServer().add(BOB, "B")
    ciphertext = {bob.olm.curve25519: {"type": 0, "body": "AAAA"}}
    event = nio.OlmEvent({"sender": ALICE}, ALICE, "key", ciphertext)

    with pytest.raises(ValueError):  # noqa: PT011 (which one is beside the point)
        bob.olm.decrypt_event(event)


@pytest.mark.parametrize("step", ["Request", "Ready", "Done"])
def test_nio_lacks_steps_of_verification(step):
    assert not hasattr(nio.events.to_device, f"KeyVerification{step}")


def test_nio_writes_the_commitment_in_hex(comparison):
    _, accept = comparison

    assert len(bytes.fromhex(accept["commitment"])) == 32


def test_nio_announces_the_old_mac_but_computes_the_new(comparison):
    sas, accept = comparison
    sas.accept_sas()
    info = f"MATRIX_KEY_VERIFICATION_MAC{ALICE}B{ALICE}A{sas.transaction_id}KEY_IDS"

    assert accept["message_authentication_code"] == "hkdf-hmac-sha256"
    assert sas.get_mac().content["keys"] == sas.established_sas.calculate_mac("ed25519:B", info)


def test_nio_shows_other_emoji_than_vodozemac_chose(comparison):
    sas, _ = comparison
    indices = sas.established_sas.bytes(sas._extra_info).emoji_indices

    assert sas.get_emoji() != [Sas.emoji[index] for index in indices]


async def test_nio_drops_an_olm_payload_of_another_type(monkeypatch):
    """For `Olm._handle_olm_event`."""
    bob, event = await first_message("org.example.key", {"key": "k"})
    monkeypatch.delattr(Olm, "_handle_olm_event")

    assert bob.olm.decrypt_event(event) is None


def test_no_public_method_of_nio_encrypts_a_payload_of_the_callers_type():
    """For `Olm._olm_encrypt`."""
    source = inspect.getsource(nio.crypto.Olm)
    types = re.findall(r"self\._olm_encrypt\(\s*\w+,\s*\w+,\s*([^,]+),", source)

    assert set(types) == {'"m.room_key"', '"m.forwarded_room_key"', '"m.dummy"'}
