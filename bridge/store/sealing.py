"""Authenticated encryption of what the store holds.

    secret_key ──HKDF──► wrapping key ──seals──► data key (a row of `keys`) ──seals──► columns

A sealed value is the data key's number (1 byte), a nonce (12) and AES-256-GCM's output. Its
column's purpose is the associated data, so a token cannot be passed off as a message.
"""

import os
import secrets
from collections.abc import Mapping

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from bridge.store.errors import StoreError

_NONCE = 12
_LAST_NUMBER = 255


class BrokenSeal(StoreError):
    pass


class Sealer:
    """Opens with any of its keys, and seals with the newest."""

    def __init__(self, keys: Mapping[int, bytes]) -> None:
        self._ciphers = {number: AESGCM(key) for number, key in keys.items()}
        self.newest = max(number for number in keys if number_after(number) not in keys)

    @classmethod
    def wrapping(cls, secret_key: str) -> "Sealer":
        derivation = HKDF(SHA256(), length=32, salt=None, info=b"dailiao store wrapping key")
        return cls({0: derivation.derive(secret_key.encode())})

    def seal(self, plain: bytes, purpose: str) -> bytes:
        nonce = os.urandom(_NONCE)
        sealed = self._ciphers[self.newest].encrypt(nonce, plain, purpose.encode())
        return bytes([self.newest]) + nonce + sealed

    def open(self, sealed: bytes, purpose: str) -> bytes:
        nonce, body = sealed[1 : 1 + _NONCE], sealed[1 + _NONCE :]
        try:
            return self._ciphers[sealed[0]].decrypt(nonce, body, purpose.encode())
        except (InvalidTag, LookupError, ValueError):
            raise BrokenSeal(f"A stored {purpose} is damaged, or was sealed elsewhere.") from None


def new_data_key() -> bytes:
    return AESGCM.generate_key(256)


def number_after(number: int) -> int:
    """A data key's number has to fit in a byte, so the numbers go round."""
    return number % _LAST_NUMBER + 1


def new_secret_key() -> str:
    return secrets.token_urlsafe(32)
