"""Each test shows a fault of nio's that we work around. Once it fails, the workaround can go."""

import inspect
import re

import nio
import pytest
from nio.crypto import OlmDevice, Sas

from tests.matrix.crypto.rig import ALICE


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


@pytest.mark.parametrize("field", ["fallback_keys", "sender_device_keys", "m.room_key.withheld"])
def test_nio_lacks_parts_of_olm(field):
    """For `Olm` and `WithheldKeys`."""
    assert field not in inspect.getsource(nio.crypto.Olm)


def test_nio_keeps_a_room_key_without_its_sender():
    """For `RoomKeys`."""
    parameters = inspect.signature(nio.crypto.InboundGroupSession).parameters

    assert not {"sender", "user_id"} & parameters.keys()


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


def test_no_public_method_of_nio_encrypts_a_payload_of_the_callers_type():
    """For `Olm.encrypt_for`."""
    source = inspect.getsource(nio.crypto.Olm)
    types = re.findall(r"self\._olm_encrypt\(\s*\w+,\s*\w+,\s*([^,]+),", source)

    assert set(types) == {'"m.room_key"', '"m.forwarded_room_key"', '"m.dummy"'}
