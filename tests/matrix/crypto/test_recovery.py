import hmac
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from unpaddedbase64 import encode_base64 as encode

from bridge.matrix.crypto.recovery import RecoveryError, parse_recovery_key, self_signing_seed

KEY, SEED = bytes(range(32)), b"s" * 32
# As matrix-js-sdk's `encodeRecoveryKey` writes KEY.
TYPED = "EsSz ykH7 LCZx 7Cae cmKD wcmY JRXi Ybtu 8iQ3 t8Ez nRwK pUY1"


def stored_copy(key):
    info, iv = b"m.cross_signing.self_signing", bytes(16)
    derived = HKDF(SHA256(), length=64, salt=bytes(32), info=info).derive(key)
    cipher = Cipher(algorithms.AES(derived[:32]), modes.CTR(iv))
    ciphertext = cipher.encryptor().update(encode(SEED).encode())
    mac = hmac.digest(derived[32:], ciphertext, "sha256")
    return {"iv": encode(iv), "ciphertext": encode(ciphertext), "mac": encode(mac)}


def account_with(*copies):
    storage = {"encrypted": dict(enumerate(copies))}
    return SimpleNamespace(account_data=AsyncMock(return_value=storage))


@pytest.mark.parametrize(
    "typed",
    [
        TYPED,
        TYPED.replace(" ", ""),
        TYPED.replace(" ", "\u00a0\n"),
        f" `{TYPED}` ",
        f"\ufeff{TYPED}",
        f"\u201c{TYPED}\u201d",
        TYPED.replace(" ", "\u200b "),
        TYPED.replace("E", "\uff25"),
    ],
)
def test_a_key_is_read_however_it_was_pasted(typed):
    assert parse_recovery_key(typed) == KEY


@pytest.mark.parametrize("typed", ["", "my security phrase", TYPED[:-1], TYPED + "a"])
def test_what_has_another_length_is_not_a_key(typed):
    with pytest.raises(RecoveryError, match=r"^not_a_key$"):
        parse_recovery_key(typed)


@pytest.mark.parametrize("typed", [*(TYPED[:-1] + wrong for wrong in "02|é"), "z" * 48])
def test_a_mistyped_key_is_noticed(typed):
    with pytest.raises(RecoveryError, match=r"^mistyped$"):
        parse_recovery_key(typed)


async def test_the_right_copy_is_found_among_foreign_and_damaged_ones():
    damaged = [None, {"ciphertext": "A"}, stored_copy(KEY) | {"iv": ""}]
    account = account_with(*damaged, stored_copy(bytes(32)), stored_copy(KEY))

    assert await self_signing_seed(account, TYPED) == encode(SEED)


@pytest.mark.parametrize(
    ("copies", "fault"), [([], "no_storage"), ([stored_copy(bytes(32))], "wrong")]
)
async def test_a_key_that_opens_nothing_says_why(copies, fault):
    with pytest.raises(RecoveryError, match=f"^{fault}$"):
        await self_signing_seed(account_with(*copies), TYPED)
