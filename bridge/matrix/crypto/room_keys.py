"""The room keys that others have sent us, and reading events with them."""

import hashlib
import json
from contextlib import suppress
from datetime import timedelta

from nio.crypto import InboundGroupSession

from bridge.core.clock import Clock
from bridge.core.ids import RoomId
from bridge.core.vault import Record, Vault
from bridge.core.wire import Json, object_at, text_at
from bridge.matrix.crypto.olm import MEGOLM

KEPT_UNUSED = timedelta(days=90)
_KEY = "megolm:"
_INDICES_REMEMBERED = 1000


class RoomKeys:
    def __init__(self, vault: Vault, clock: Clock) -> None:
        self._vault = vault
        self._clock = clock

    def add(self, payload: Json) -> None:
        """Keep the key of an `m.room_key` that came over Olm."""
        content, sender = object_at(payload, "content"), text_at(payload, "sender")
        room = text_at(content, "room_id")
        with suppress(ValueError):
            session = InboundGroupSession(text_at(content, "session_key"), "", "", room)
            name = _name(room, sender, session.id)
            known = self._vault.get(name)
            if known is None or session.first_known_index < _session(known).first_known_index:
                seen = known["seen"] if known else {}
                self._save(name, {"pickle": session.pickle().decode(), "seen": seen})

    def decrypt(self, room: RoomId, source: Json) -> Json | None:
        """The event as if it had come in the clear, or None while no key opens it.

        A key opens only its own sender's events, in its own room, and each ciphertext only once.
        What breaks those rules comes back with no type, and so is ignored.
        """
        wire = object_at(source, "content")
        name = _name(room, text_at(source, "sender"), text_at(wire, "session_id"))
        record = self._vault.get(name)
        if record is None or wire.get("algorithm") != MEGOLM:
            return None
        try:
            plain, index = _session(record).decrypt(text_at(wire, "ciphertext"))
            payload = json.loads(plain)
        except (ValueError, RecursionError):
            return None
        event = hashlib.sha256(text_at(source, "event_id").encode()).hexdigest()[:16]
        is_replay = record["seen"].setdefault(str(index), event) != event
        record["seen"] = dict(list(record["seen"].items())[-_INDICES_REMEMBERED:])
        self._save(name, record)
        if is_replay or text_at(payload, "room_id") != room:
            return source | {"type": "", "content": {}}
        relation = {key: wire[key] for key in ("m.relates_to",) if key in wire}
        content = object_at(payload, "content") | relation
        return source | {"type": text_at(payload, "type"), "content": content}

    def discard(self, room: RoomId) -> None:
        for name, _ in self._vault.all(_KEY + _short(room)):
            self._vault.erase(name)

    def prune(self) -> None:
        oldest = (self._clock() - KEPT_UNUSED).timestamp()
        for name, record in self._vault.all(_KEY):
            if record["used"] < oldest:
                self._vault.erase(name)

    def _save(self, name: str, record: Record) -> None:
        self._vault.put(name, record | {"used": self._clock().timestamp()})


def _name(room: str, sender: str, session: str) -> str:
    # A name is a database key, and its parts come from strangers.
    digest = hashlib.sha256(json.dumps([room, sender, session]).encode()).hexdigest()
    return f"{_KEY}{_short(room)} {digest[:32]}"


def _short(room: str) -> str:
    return hashlib.sha256(json.dumps(room).encode()).hexdigest()[:16]


def _session(record: Record) -> InboundGroupSession:
    return InboundGroupSession.from_pickle(record["pickle"].encode(), "", "", "")
