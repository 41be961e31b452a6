"""Matrix's signed JSON, with keys in unpadded base64."""

from signedjson.key import (
    decode_signing_key_base64,
    decode_verify_key_base64,
    encode_verify_key_base64,
    get_verify_key,
)
from signedjson.sign import SignatureVerifyException, sign_json, verify_signed_json

from bridge.core.wire import Json, text_at


def public_key(seed: str) -> str:
    return encode_verify_key_base64(get_verify_key(decode_signing_key_base64("ed25519", "", seed)))


def signed(value: Json, user: str, seed: str) -> Json:
    """A copy of the object whose only signature is that of a cross-signing key."""
    key = decode_signing_key_base64("ed25519", public_key(seed), seed)
    return sign_json(value | {"signatures": {}}, user, key)


def is_signed(value: Json, user: str, key_id: str, key: str) -> bool:
    if not text_at(value, "signatures", user, f"ed25519:{key_id}"):
        return False  # signedjson raises a TypeError if the signatures have another shape.
    try:
        verify_signed_json(value, user, decode_verify_key_base64("ed25519", key_id, key))
    except (SignatureVerifyException, ValueError):
        return False
    return True
