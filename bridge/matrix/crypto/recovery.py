"""Reading the self-signing key out of an account's secret storage, with its recovery key."""

import hmac
import unicodedata
from contextlib import suppress
from enum import StrEnum
from functools import reduce
from operator import xor

from base58 import b58decode
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from unpaddedbase64 import decode_base64

from bridge.core.wire import Json, object_at, text_at
from bridge.matrix.client import Client

_PREFIX = b"\x8b\x01"
_TYPED_LENGTH = 48
_QUOTES = "`\"'\u2018\u2019\u201c\u201d"
_SECRET = "m.cross_signing.self_signing"


class RecoveryFault(StrEnum):
    NOT_A_KEY = "not_a_key"
    MISTYPED = "mistyped"
    NO_STORAGE = "no_storage"
    WRONG = "wrong"
    OUTDATED = "outdated"


class RecoveryError(Exception):
    def __init__(self, fault: RecoveryFault) -> None:
        super().__init__(fault.value)
        self.fault = fault


async def self_signing_seed(client: Client, recovery_key: str) -> str:
    key = parse_recovery_key(recovery_key)
    copies = object_at(await client.account_data(_SECRET), "encrypted")
    if not copies:
        raise RecoveryError(RecoveryFault.NO_STORAGE)
    derived = HKDF(SHA256(), length=64, salt=bytes(32), info=_SECRET.encode()).derive(key)
    for copy in copies.values():
        with suppress(ValueError):  # A damaged copy must not hide a good one.
            return _decrypt(object_at(copy), aes_key=derived[:32], mac_key=derived[32:])
    raise RecoveryError(RecoveryFault.WRONG)


def _decrypt(copy: Json, aes_key: bytes, mac_key: bytes) -> str:
    ciphertext, mac, iv = (
        decode_base64(text_at(copy, each)) for each in ("ciphertext", "mac", "iv")
    )
    if not hmac.compare_digest(hmac.digest(mac_key, ciphertext, "sha256"), mac):
        raise ValueError("encrypted with another key")
    cipher = Cipher(algorithms.AES(aes_key), modes.CTR(iv))
    return cipher.decryptor().update(ciphertext).decode()


def parse_recovery_key(typed: str) -> bytes:
    """Pasting adds spaces, quotes and invisible marks, and a Chinese keyboard widens letters."""
    visible = filter(str.isprintable, unicodedata.normalize("NFKC", typed))
    digits = "".join(visible).replace(" ", "").strip(_QUOTES)
    if len(digits) != _TYPED_LENGTH:
        raise RecoveryError(RecoveryFault.NOT_A_KEY)
    with suppress(ValueError):
        raw = b58decode(digits)
        if raw.startswith(_PREFIX) and not reduce(xor, raw):  # The last byte is for parity.
            return raw[len(_PREFIX) : -1]
    raise RecoveryError(RecoveryFault.MISTYPED)
