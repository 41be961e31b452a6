"""Emoji verification between two devices of one person, as a state machine without I/O.

    request ─► ready ─► start ─► accept ─► key ⇄ key ─► (the person compares) ─► mac ⇄ mac ─► done

nio's own lacks `request`, `ready` and `done`, and disagrees with Element on the commitment, the
MAC and the emoji; so this one speaks to vodozemac directly.
"""

import hashlib
import hmac
from collections.abc import Mapping
from enum import Enum, auto

import vodozemac
from canonicaljson import encode_canonical_json
from nio.crypto import Sas
from unpaddedbase64 import encode_base64

from bridge.core.wire import Json, object_at, text_at, texts_at

METHOD = "m.sas.v1"
_AGREEMENT, _HASH, _MAC = "curve25519-hkdf-sha256", "sha256", "hkdf-hmac-sha256.v2"
_OLD_MAC = "hkdf-hmac-sha256"
"""The same MAC in libolm's faulty base64. nheko before 0.12 knows no other."""
_OFFER = {
    "key_agreement_protocols": [_AGREEMENT],
    "hashes": [_HASH],
    "message_authentication_codes": [_MAC, _OLD_MAC],
    "short_authentication_string": ["emoji"],
}
_DISPLAYS = ["decimal", "emoji"]


class Stage(Enum):
    READY = auto()
    STARTED = auto()
    ACCEPTED = auto()
    COMPARING = auto()
    CONFIRMED = auto()
    DONE = auto()
    CANCELLED = auto()


class Comparison:
    """One verification, from the moment both devices are ready. `outgoing` is what to send."""

    def __init__(
        self, transaction: str, user: str, devices: tuple[str, str], keys: Mapping[str, str]
    ) -> None:
        """`devices` are ours and theirs; `keys` has the Ed25519 key of each."""
        self.transaction = transaction
        self.stage = Stage.READY
        self.emoji: list[tuple[str, str]] = []
        self.code = ""
        """Why either side has cancelled."""
        self.outgoing: list[tuple[str, Json]] = []
        self._ours, self.theirs = devices
        self._user, self._keys = user, keys
        self._sas = vodozemac.Sas()
        self._public = self._sas.public_key.to_base64()
        self._secret: vodozemac.EstablishedSas | None = None
        self._own_start: Json | None = None
        self._commitment = ""
        self._mac_method = _MAC
        self._has_their_mac = False

    def start(self) -> None:
        start = _OFFER | {"short_authentication_string": _DISPLAYS}
        self._own_start = self._send("start", from_device=self._ours, method=METHOD, **start)
        self.stage = Stage.STARTED

    def receive(self, step: str, content: Json) -> None:
        """A step that comes out of its turn is a repeat, and is ignored."""
        try:
            match step, self.stage:
                case "cancel", stage if stage is not Stage.DONE:
                    self.stage, self.code = Stage.CANCELLED, text_at(content, "code")
                case "start", Stage.READY:
                    self._accept(content)
                case "start", Stage.STARTED if self.theirs < self._ours:  # The lower id wins a tie.
                    self._accept(content)
                case "accept", Stage.STARTED:
                    self._accepted(content)
                case "key", Stage.ACCEPTED:
                    self._agree(text_at(content, "key"))
                case "mac", Stage.COMPARING | Stage.CONFIRMED:
                    self._check(content)
        except ValueError:
            self.cancel("m.key_mismatch")

    def confirm(self) -> None:
        """The person says that the emoji match."""
        key_id, info = f"ed25519:{self._ours}", self._mac_info(self._ours, self.theirs)
        mac = {key_id: self._mac(self._keys[self._ours], info + key_id)}
        self._send("mac", mac=mac, keys=self._mac(key_id, info + "KEY_IDS"))
        self.stage = Stage.CONFIRMED
        self._finish_if_agreed()

    def cancel(self, code: str) -> None:
        self._send("cancel", code=code, reason=code)
        self.stage, self.code = Stage.CANCELLED, code

    def _accept(self, start: Json) -> None:
        if start.get("method") != METHOD or any(
            set(ours).isdisjoint(texts_at(start, name)) for name, ours in _OFFER.items()
        ):
            self.cancel("m.unknown_method")
            return
        self._own_start, self.stage = None, Stage.ACCEPTED
        if _MAC not in texts_at(start, "message_authentication_codes"):
            self._mac_method = _OLD_MAC
        self._send(
            "accept",
            method=METHOD,
            key_agreement_protocol=_AGREEMENT,
            hash=_HASH,
            message_authentication_code=self._mac_method,
            short_authentication_string=_DISPLAYS,
            commitment=_commitment(self._public, start),
        )

    def _accepted(self, accept: Json) -> None:
        self._mac_method = text_at(accept, "message_authentication_code")
        displays = texts_at(accept, "short_authentication_string")
        if self._mac_method not in (_MAC, _OLD_MAC) or "emoji" not in displays:
            self.cancel("m.unknown_method")
            return
        self._commitment, self.stage = text_at(accept, "commitment"), Stage.ACCEPTED
        self._send("key", key=self._public)

    def _agree(self, their_public: str) -> None:
        parties = [(self._ours, self._public), (self.theirs, their_public)]
        if self._own_start is None:
            parties.reverse()
            self._send("key", key=self._public)
        elif _commitment(their_public, self._own_start) != self._commitment:
            self.cancel("m.mismatched_commitment")
            return
        self._secret = self._sas.diffie_hellman(
            vodozemac.Curve25519PublicKey.from_base64(their_public)
        )
        named = "|".join(f"{self._user}|{device}|{key}" for device, key in parties)
        shown = self._secret.bytes(f"MATRIX_KEY_VERIFICATION_SAS|{named}|{self.transaction}")
        self.emoji = [Sas.emoji[index] for index in shown.emoji_indices]
        self.stage = Stage.COMPARING

    def _check(self, content: Json) -> None:
        macs, info = object_at(content, "mac"), self._mac_info(self.theirs, self._ours)
        key_id = f"ed25519:{self.theirs}"
        self._verify(",".join(sorted(macs)), info + "KEY_IDS", text_at(content, "keys"))
        self._verify(self._keys[self.theirs], info + key_id, text_at(macs, key_id))
        self._has_their_mac = True
        self._finish_if_agreed()

    def _mac(self, text: str, info: str) -> str:
        assert self._secret, "there is no MAC before the keys are agreed"
        if self._mac_method == _OLD_MAC:
            return self._secret.calculate_mac_invalid_base64(text, info)
        return self._secret.calculate_mac(text, info)

    def _verify(self, text: str, info: str, mac: str) -> None:
        if not hmac.compare_digest(self._mac(text, info).encode(), mac.rstrip("=").encode()):
            raise ValueError("the MAC is wrong")

    def _finish_if_agreed(self) -> None:
        if self.stage is Stage.CONFIRMED and self._has_their_mac:
            self._send("done")
            self.stage = Stage.DONE

    def _mac_info(self, sender: str, receiver: str) -> str:
        parties = f"{self._user}{sender}{self._user}{receiver}"
        return f"MATRIX_KEY_VERIFICATION_MAC{parties}{self.transaction}"

    def _send(self, step: str, **content: object) -> Json:
        whole = content | {"transaction_id": self.transaction}
        self.outgoing.append((step, whole))
        return whole


def _commitment(public: str, start: Json) -> str:
    return encode_base64(hashlib.sha256(public.encode() + encode_canonical_json(start)).digest())
