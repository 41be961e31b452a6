"""Reading the self-signing key out of an account's secret storage, with its recovery key."""

import hmac
from contextlib import suppress
from enum import StrEnum
from functools import reduce
from operator import xor

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from bridge.matrix.client import Client
from bridge.matrix.crypto.signatures import decode
from bridge.matrix.wire import Json, object_at, text_at

_BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
_PREFIX = b"\x8b\x01"
_TYPED_LENGTH = 48
_SECRET = "m.cross_signing.self_signing"


class RecoveryFault(StrEnum):
    MISTYPED = "mistyped"
    NO_STORAGE = "no_storage"
    WRONG = "wrong"
    OUTDATED = "outdated"


class RecoveryError(Exception):
    def __init__(self, fault: RecoveryFault) -> None:
        super().__init__(fault.value)
        self.fault = fault


async def self_signing_seed(client: Client, recovery_key: str) -> bytes:
    key = parse_recovery_key(recovery_key)
    copies = object_at(await client.account_data(_SECRET), "encrypted")
    if not copies:
        raise RecoveryError(RecoveryFault.NO_STORAGE)
    derived = HKDF(SHA256(), length=64, salt=bytes(32), info=_SECRET.encode()).derive(key)
    for copy in copies.values():
        with suppress(ValueError):  # A damaged copy must not hide a good one.
            return _open(object_at(copy), aes_key=derived[:32], mac_key=derived[32:])
    raise RecoveryError(RecoveryFault.WRONG)


def _open(copy: Json, aes_key: bytes, mac_key: bytes) -> bytes:
    ciphertext, mac, iv = (decode(text_at(copy, each)) for each in ("ciphertext", "mac", "iv"))
    if not hmac.compare_digest(hmac.digest(mac_key, ciphertext, "sha256"), mac):
        raise ValueError("sealed with another key")
    cipher = Cipher(algorithms.AES(aes_key), modes.CTR(iv))
    return decode(cipher.decryptor().update(ciphertext).decode())


def parse_recovery_key(typed: str) -> bytes:
    digits = "".join(typed.split()).strip("`\"'\ufeff")
    if len(digits) != _TYPED_LENGTH or not set(digits) <= set(_BASE58):
        raise RecoveryError(RecoveryFault.MISTYPED)
    number = reduce(lambda total, digit: total * 58 + _BASE58.index(digit), digits, 0)
    raw = number.to_bytes(36).removeprefix(b"\0")
    if not raw.startswith(_PREFIX) or reduce(xor, raw):
        raise RecoveryError(RecoveryFault.MISTYPED)
    return raw[len(_PREFIX) : -1]
