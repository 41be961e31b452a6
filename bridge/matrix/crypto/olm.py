"""Olm, the encryption between two devices: vodozemac's, with its state in a vault.

nio's wrapper of it has no fallback key and no `sender_device_keys`, and it drops payloads of other
types than its own. `test_nio_faults.py` shows each.
"""

import json
from contextlib import suppress
from datetime import timedelta
from typing import Any

import structlog
from canonicaljson import encode_canonical_json
from nio.crypto import OlmDevice
from unpaddedbase64 import decode_base64, encode_base64
from vodozemac import Account, AnyOlmMessage, Curve25519PublicKey, Session

from bridge.core.clock import Clock, system_clock
from bridge.core.devices import Device
from bridge.core.vault import Vault
from bridge.core.wire import Json, id_at, number_at, object_at, parse_object, text_at
from bridge.matrix.crypto.sessions import PICKLE_KEY, PREFIXES, Peer, Sessions
from bridge.matrix.crypto.signatures import is_signed

log = structlog.get_logger()

OLM = "m.olm.v1.curve25519-aes-sha2"
MEGOLM = "m.megolm.v1.aes-sha2"
ONE_TIME_KEY = "signed_curve25519"
DUMMY = "m.dummy"
_ACCOUNT = "olm:account"
_FALLBACK_KEPT_USED = timedelta(hours=1)
"""Only the last two are held, so a faster change would lose messages that are on their way."""
_FALLBACK_KEPT_UNUSED = timedelta(days=7)


class Olm:
    def __init__(self, device: Device, vault: Vault, clock: Clock = system_clock) -> None:
        self.user_id, self.device_id = device.user, device.id
        self.cross_signatures: Json = {}
        """The account's signatures of this device, as the homeserver last showed them."""
        self._vault, self._clock = vault, clock
        record = vault.get(_ACCOUNT)
        if record and record["device"] == device.id:
            self._account = Account.from_pickle(record["pickle"], PICKLE_KEY)
            self._fallback_made: float = record.get("fallback_made", 0)
        else:
            self._account, self._fallback_made = Account(), 0
            self._save()
            for name in [name for prefix in PREFIXES for name, _ in vault.all(prefix)]:
                vault.erase(name)  # It belongs to a device that is gone.
        self.sessions = Sessions(vault, clock)
        self.ed25519: str = self._account.ed25519_key.to_base64()
        self.curve25519: str = self._account.curve25519_key.to_base64()

    def decrypt_payload(self, event: Json) -> Json | None:
        """The payload of an encrypted to-device event, if it is for us and from whom it says."""
        peer = Peer(id_at(event, "sender"), id_at(event, "content", "sender_key"))
        ours = object_at(event, "content", "ciphertext", self.curve25519)
        kind = number_at(ours, "type")
        if not peer.user or kind not in (0, 1) or text_at(event, "content", "algorithm") != OLM:
            return None
        try:
            message = AnyOlmMessage.from_parts(kind, decode_base64(text_at(ours, "body")))
            session, plain = self._decrypt(peer, message)
        except ValueError as error:
            log.warning("an Olm message cannot be decrypted", cause=type(error).__name__)
            return None
        self.sessions.save(peer, session)
        payload = parse_object(plain.decode(errors="replace"))
        return payload if self._is_genuine(payload, peer) else None

    def encrypt_for(self, device: OlmDevice, kind: str, content: Json) -> Json:
        peer = _peer(device)
        session = self.sessions.fresh(peer) or self.sessions.of(peer)[0]
        # With this, a strict client can tell who sent a key even once the device is signed out.
        statement = self.device_keys()
        statement["signatures"][self.user_id] = (
            self.cross_signatures | statement["signatures"][self.user_id]
        )
        payload = {
            "type": kind,
            "content": content,
            "sender": self.user_id,
            "sender_device": self.device_id,
            "sender_device_keys": statement,
            "keys": {"ed25519": self.ed25519},
            "recipient": device.user_id,
            "recipient_keys": {"ed25519": device.ed25519},
        }
        message_type, body = session.encrypt(json.dumps(payload).encode()).to_parts()
        self.sessions.save(peer, session, makes_known=kind != DUMMY)
        ciphertext = {device.curve25519: {"type": message_type, "body": encode_base64(body)}}
        return {"algorithm": OLM, "sender_key": self.curve25519, "ciphertext": ciphertext}

    def has_session(self, device: OlmDevice) -> bool:
        return bool(self.sessions.of(_peer(device)))

    def has_fresh_session(self, device: OlmDevice) -> bool:
        return self.sessions.fresh(_peer(device)) is not None

    def connect(self, device: OlmDevice, one_time_key: str) -> None:
        keys = map(Curve25519PublicKey.from_base64, (device.curve25519, one_time_key))
        self.sessions.save(_peer(device), self._account.create_outbound_session(*keys))

    def device_keys(self) -> Json:
        keys = {"curve25519": self.curve25519, "ed25519": self.ed25519}
        return self._signed(
            {
                "user_id": self.user_id,
                "device_id": self.device_id,
                "algorithms": [OLM, MEGOLM],
                "keys": {f"{kind}:{self.device_id}": key for kind, key in keys.items()},
            }
        )

    def one_time_keys(self, on_server: int) -> Json:
        """The keys to upload so that the server has its full stock again."""
        stock = self._account.max_number_of_one_time_keys
        unpublished = len(self._account.one_time_keys)
        if on_server <= stock // 2 and stock > on_server + unpublished:
            self._account.generate_one_time_keys(stock - on_server - unpublished)
            self._save()
        return self._for_upload(self._account.one_time_keys)

    def fallback_keys(self, *, is_used: bool) -> Json:
        """The key to upload, if one is due. The server hands it out when it has no others."""
        kept = _FALLBACK_KEPT_USED if is_used else _FALLBACK_KEPT_UNUSED
        now = self._clock().timestamp()
        account: Any = self._account  # vodozemac's type hints lack the fallback key.
        if not account.fallback_key and abs(now - self._fallback_made) > kept.total_seconds():
            account.generate_fallback_key()
            self._fallback_made = now
            self._save()
        return self._for_upload(account.fallback_key, fallback=True)

    def mark_published(self) -> None:
        self._account.mark_keys_as_published()
        self._save()

    def _decrypt(self, peer: Peer, message: AnyOlmMessage) -> tuple[Session, bytes]:
        """Raises a `ValueError`, as vodozemac does."""
        pre_key = message.to_pre_key()
        for session in self.sessions.of(peer):
            if pre_key is None:
                with suppress(ValueError):
                    return session, session.decrypt(message)
            elif session.session_matches(pre_key):
                return session, session.decrypt(message)
        if pre_key is None:
            raise ValueError("no session opens it")
        key = Curve25519PublicKey.from_base64(peer.curve25519)
        opened: tuple[Session, bytes] = self._account.create_inbound_session(key, pre_key)
        self._save()  # A one-time key has been used up.
        return opened

    def _is_genuine(self, payload: Json, peer: Peer) -> bool:
        """The specification's "validation of incoming decrypted events"."""
        if not (
            text_at(payload, "type")
            and text_at(payload, "sender") == peer.user
            and text_at(payload, "recipient") == self.user_id
            and text_at(payload, "recipient_keys", "ed25519") == self.ed25519
        ):
            return False
        if "sender_device_keys" not in payload:
            return True
        statement = object_at(payload, "sender_device_keys")
        device, ed25519 = text_at(statement, "device_id"), text_at(payload, "keys", "ed25519")
        return (
            text_at(statement, "user_id") == peer.user
            and text_at(statement, "keys", f"curve25519:{device}") == peer.curve25519
            and text_at(statement, "keys", f"ed25519:{device}") == ed25519
            and is_signed(statement, peer.user, device, ed25519)
        )

    def _for_upload(self, keys: dict[str, Curve25519PublicKey], **fields: bool) -> Json:
        # A key's id comes from the key, since a restored backup would repeat a counter.
        return {
            f"{ONE_TIME_KEY}:{key[:16].encode().hex()}": self._signed({"key": key, **fields})
            for key in (each.to_base64() for each in keys.values())
        }

    def _signed(self, value: Json) -> Json:
        signature = self._account.sign(encode_canonical_json(value)).to_base64()
        return value | {"signatures": {self.user_id: {f"ed25519:{self.device_id}": signature}}}

    def _save(self) -> None:
        record = {"device": self.device_id, "fallback_made": self._fallback_made}
        self._vault.put(_ACCOUNT, record | {"pickle": self._account.pickle(PICKLE_KEY)})


def _peer(device: OlmDevice) -> Peer:
    return Peer(device.user_id, device.curve25519)
