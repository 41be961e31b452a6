"""Two comparisons against each other. Against Element's, see the end-to-end tests."""

import pytest
import vodozemac

from bridge.matrix.crypto.sas import Comparison, Stage
from tests.matrix.crypto.rig import ALICE

KEYS = {"A": "the key of A", "B": "the key of B"}


def pair(keys_as_b_knows_them=KEYS):
    return (
        Comparison("txn", ALICE, ("A", "B"), KEYS),
        Comparison("txn", ALICE, ("B", "A"), keys_as_b_knows_them),
    )


def exchange(a, b, forge=lambda sender, step, content: content, copies=1):
    """Deliver until both are silent, and return the codes of any cancellations."""
    codes = []
    while a.outgoing or b.outgoing:
        for sender, receiver in ((a, b), (b, a)):
            steps, sender.outgoing = sender.outgoing, []
            for step, content in steps:
                codes += [content["code"]] if step == "cancel" else []
                for _ in range(copies):
                    receiver.receive(step, forge(sender, step, content))
    return codes


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("starters", [[0], [1], [0, 1]])
def test_both_see_the_same_emoji_and_finish_whoever_starts(starters, copies):
    a, b = both = pair()
    for index in starters:
        both[index].start()
    exchange(a, b, copies=copies)
    assert a.emoji == b.emoji
    assert len(a.emoji) == 7

    b.confirm()
    exchange(a, b, copies=copies)
    assert (a.stage, b.stage) == (Stage.COMPARING, Stage.CONFIRMED)

    a.confirm()
    assert exchange(a, b, copies=copies) == []
    assert a.stage is b.stage is Stage.DONE


def test_a_key_other_than_the_one_committed_to_shows_no_emoji():
    a, b = pair()

    def swap_key(sender, step, content):
        other = {"key": vodozemac.Sas().public_key.to_base64()}
        return content | other if (sender, step) == (b, "key") else content

    a.start()
    assert exchange(a, b, swap_key) == ["m.mismatched_commitment"]
    assert a.emoji == []
    assert a.stage is b.stage is Stage.CANCELLED


@pytest.mark.parametrize(
    ("keys", "forged"),
    [
        (KEYS | {"A": "a key that the homeserver put there"}, {}),
        (KEYS, {"keys": "A" * 43}),
        (KEYS, {"mac": {"ed25519:A": "A" * 43}}),
        (KEYS, {"mac": None}),
    ],
)
def test_a_wrong_mac_cancels(keys, forged):
    a, b = pair(keys)
    a.start()
    exchange(a, b)
    a.confirm()
    codes = exchange(a, b, lambda _, step, content: content | forged if step == "mac" else content)

    assert codes == ["m.key_mismatch"]
    assert a.stage is b.stage is Stage.CANCELLED


@pytest.mark.parametrize(
    ("forged", "code"),
    [
        ({"key": "not a key"}, "m.key_mismatch"),
        ({"message_authentication_codes": ["hmac-sha256"]}, "m.unknown_method"),
    ],
)
def test_what_cannot_be_agreed_on_cancels(forged, code):
    a, b = pair()
    a.start()

    assert code in exchange(a, b, lambda _, __, content: content | forged)
    assert a.emoji == b.emoji == []


@pytest.mark.parametrize("starter", [0, 1])
def test_a_client_that_knows_only_the_old_mac_is_verified(starter):
    """As nheko 0.11.3, which offers and accepts `hkdf-hmac-sha256` alone."""
    both, macs = pair(), {}
    a, b = both

    def record(sender, step, content):
        macs[sender, step] = content
        return content

    both[starter].start()
    offered = both[starter].outgoing[0][1]
    assert "hkdf-hmac-sha256" in offered["message_authentication_codes"]
    offered["message_authentication_codes"] = ["hkdf-hmac-sha256"]
    exchange(a, b, record)
    a.confirm()
    b.confirm()

    assert exchange(a, b, record) == []
    assert a.stage is b.stage is Stage.DONE
    assert macs[both[1 - starter], "accept"]["message_authentication_code"] == "hkdf-hmac-sha256"


@pytest.mark.parametrize(
    ("offered", "calculate"),
    [
        (["hkdf-hmac-sha256"], "calculate_mac_invalid_base64"),
        (["hkdf-hmac-sha256", "hkdf-hmac-sha256.v2"], "calculate_mac"),
    ],
)
def test_the_old_mac_is_in_libolms_base64_and_never_preferred(offered, calculate):
    ours, theirs = pair()[0], vodozemac.Sas()
    start = {
        "method": "m.sas.v1",
        "key_agreement_protocols": ["curve25519-hkdf-sha256"],
        "hashes": ["sha256"],
        "message_authentication_codes": offered,
        "short_authentication_string": ["decimal", "emoji"],
    }
    ours.receive("start", start)
    ours.receive("key", {"key": theirs.public_key.to_base64()})
    ours.confirm()
    sent = dict(ours.outgoing)
    secret = theirs.diffie_hellman(vodozemac.Curve25519PublicKey.from_base64(sent["key"]["key"]))
    info = f"MATRIX_KEY_VERIFICATION_MAC{ALICE}A{ALICE}BtxnKEY_IDS"

    assert sent["mac"]["keys"] == getattr(secret, calculate)("ed25519:A", info)
