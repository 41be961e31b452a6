"""Olm, the encryption between two devices: nio's implementation, with its state in a vault.

This is the only file that uses private parts of nio. `test_nio_faults.py` shows why each is needed.

- `_olm_encrypt`: nio's public methods encrypt only room keys and `m.dummy`.
- `_handle_olm_event`: nio drops payloads of other types, and keeps a room key without its sender.
"""

from datetime import datetime

import nio.crypto
import structlog
from nio import OlmEvent
from nio.crypto import DeviceStore, GroupSessionStore, OlmAccount, OlmDevice, Session, SessionStore

from bridge.core.devices import Device
from bridge.core.vault import Vault
from bridge.core.wire import Json, text_at

log = structlog.get_logger()

OLM = "m.olm.v1.curve25519-aes-sha2"
MEGOLM = "m.megolm.v1.aes-sha2"
_ACCOUNT = "olm:account"
_SESSION = "olm:session:"
_SESSIONS_PER_DEVICE = 8


class _Store:
    """As much of nio's store as Olm needs. It changes memory only; nio's own writes files.

    The pickles have no key of their own, since the vault is sealed.
    """

    def __init__(self, vault: Vault, device: Device) -> None:
        self._vault = vault
        self._device = device

    def load_account(self) -> OlmAccount | None:
        record = self._vault.get(_ACCOUNT)
        if record and record["device"] == self._device.id:
            return OlmAccount.from_pickle(record["pickle"].encode())
        for name, _ in self._vault.all(_SESSION):  # They belong to a device that is gone.
            self._vault.erase(name)
        return None

    def save_account(self, account: OlmAccount) -> None:
        self._vault.put(_ACCOUNT, {"device": self._device.id, "pickle": account.pickle().decode()})

    def load_sessions(self) -> SessionStore:
        sessions = SessionStore()
        for _, record in self._vault.all(_SESSION):
            used = datetime.fromisoformat(record["used"])
            sessions.add(record["peer"], Session.from_pickle(record["pickle"].encode(), used))
        return sessions

    def save_session(self, peer: str, session: Session) -> None:
        record = {"peer": peer, "used": session.use_time.isoformat()}
        self._vault.put(_SESSION + session.id, record | {"pickle": session.pickle().decode()})

    def erase_session(self, session: Session) -> None:
        self._vault.erase(_SESSION + session.id)

    # Room keys and device lists are kept elsewhere.
    load_inbound_group_sessions = GroupSessionStore
    load_device_keys = DeviceStore
    load_outgoing_key_requests = dict


class Olm(nio.crypto.Olm):  # type: ignore[misc]
    def __init__(self, device: Device, vault: Vault) -> None:
        super().__init__(device.user, device.id, _Store(vault, device))
        self.ed25519: str = self.account.identity_keys["ed25519"]
        self.curve25519: str = self.account.identity_keys["curve25519"]
        # Stored sessions may come from a backup, and repeat keys that the peer has used up.
        self._inherited = {session.id for session in self.session_store}

    def decrypt_payload(self, event: Json) -> Json | None:
        """The payload of an encrypted to-device event, if it is for us and from whom it says."""
        try:
            payload: Json | None = self.decrypt_event(OlmEvent.from_dict(event))
        except Exception as error:  # Anyone may send one, and nio raises all kinds on bad ones.
            log.warning("malformed Olm message", cause=type(error).__name__)
            return None
        self._trim(text_at(event, "content", "sender_key"))
        self.save_account()  # nio does so too early, before the one-time key is used up.
        return payload

    def encrypt_for(self, peer: OlmDevice, kind: str, content: Json) -> Json:
        session = self._fresh_session(peer) or self.session_store.get(peer.curve25519)
        encrypted: Json = self._olm_encrypt(session, peer, kind, content)
        return encrypted

    def has_session(self, peer: OlmDevice) -> bool:
        return self.session_store.get(peer.curve25519) is not None

    def has_fresh_session(self, peer: OlmDevice) -> bool:
        """Whether a session was opened since the start, and so cannot come from a backup."""
        return self._fresh_session(peer) is not None

    def connect(self, peer: OlmDevice, one_time_key: str) -> None:
        self.create_session(one_time_key, peer.curve25519)
        self._trim(peer.curve25519)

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
        stock = self.account.max_one_time_keys
        if on_server > stock // 2:
            return {}
        unpublished = len(self.account.one_time_keys["curve25519"])
        self.account.generate_one_time_keys(max(0, stock - on_server - unpublished))
        self.save_account()
        # A key's id comes from the key, since a restored backup would repeat a counter.
        return {
            f"signed_curve25519:{key[:16].encode().hex()}": self._signed({"key": key})
            for key in self.account.one_time_keys["curve25519"].values()
        }

    def mark_published(self) -> None:
        self.mark_keys_as_published()
        self.save_account()

    def _handle_olm_event(self, sender: str, sender_key: str, payload: Json) -> Json:
        return payload

    def _fresh_session(self, peer: OlmDevice) -> Session | None:
        sessions = self.session_store[peer.curve25519]
        return next((each for each in sessions if each.id not in self._inherited), None)

    def _signed(self, value: Json) -> Json:
        signature = {f"ed25519:{self.device_id}": self.sign_json(value)}
        return value | {"signatures": {self.user_id: signature}}

    def _trim(self, peer: str) -> None:
        """Put the session last used first, since that is the one that nio picks."""
        sessions = self.session_store[peer]
        sessions.sort(key=lambda session: session.use_time, reverse=True)
        while len(sessions) > _SESSIONS_PER_DEVICE:
            self.store.erase_session(sessions.pop())
