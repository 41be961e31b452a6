"""Matrix's signed JSON."""

import base64
import json

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from bridge.matrix.wire import Json, text_at


def encode(data: bytes) -> str:
    return base64.b64encode(data).decode().rstrip("=")


def decode(text: str) -> bytes:
    return base64.b64decode(text + "==")


def canonical(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)


def bare(value: Json) -> Json:
    """The part of an object that its signatures cover."""
    return {key: each for key, each in value.items() if key not in ("signatures", "unsigned")}


def public_key(seed: bytes) -> str:
    return encode(Ed25519PrivateKey.from_private_bytes(seed).public_key().public_bytes_raw())


def signed(value: Json, user: str, seed: bytes) -> Json:
    """The object, with a cross-signing key's signature alone."""
    signature = Ed25519PrivateKey.from_private_bytes(seed).sign(canonical(bare(value)).encode())
    return bare(value) | {"signatures": {user: {f"ed25519:{public_key(seed)}": encode(signature)}}}


def is_signed(value: Json, user: str, key_id: str, key: str) -> bool:
    try:
        signature = decode(text_at(value, "signatures", user, f"ed25519:{key_id}"))
        verifier = Ed25519PublicKey.from_public_bytes(decode(key))
        verifier.verify(signature, canonical(bare(value)).encode())
    except (InvalidSignature, ValueError):
        return False
    return True
