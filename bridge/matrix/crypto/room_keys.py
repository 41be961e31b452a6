"""The room keys that others have sent us, and reading events with them."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from nio.crypto import InboundGroupSession

from bridge.core.clock import Clock
from bridge.core.ids import RoomId
from bridge.core.vault import Record, Vault
from bridge.core.wire import Json, object_at, text_at
from bridge.matrix.crypto.olm import MEGOLM
from bridge.matrix.crypto.records import MEGABYTE, Records, name_for

KEPT_UNUSED = timedelta(days=90)
KEPT_UNTRIED = timedelta(days=30)
_INDICES_REMEMBERED = 1000


class RoomKeys:
    """Anyone can send a key for any room. Until it opens an event, it is kept in a small space."""

    def __init__(self, vault: Vault, clock: Clock) -> None:
        self._proven = Records(vault, "megolm:", clock, 64 * MEGABYTE, KEPT_UNUSED)
        self._untried = Records(vault, "megolm-untried:", clock, 8 * MEGABYTE, KEPT_UNTRIED)

    def add(self, payload: Json) -> None:
        """Keep the key of an `m.room_key` that came over Olm."""
        content, sender = object_at(payload, "content"), text_at(payload, "sender")
        room = text_at(content, "room_id")
        with suppress(ValueError):
            session = InboundGroupSession(text_at(content, "session_key"), "", "", room)
            name = _name(room, sender, session.id)
            known = self._get(name)
            if known is None or session.first_known_index < _session(known).first_known_index:
                seen = known["seen"] if known else {}
                records = self._proven if self._proven.get(name) else self._untried
                records.put(name, sender, {"pickle": session.pickle().decode(), "seen": seen})

    def has(self, room: RoomId, source: Json, sharer: str) -> bool:
        """Whether that user has sent us the key that the event names."""
        return bool(self._get(_name(room, sharer, text_at(source, "content", "session_id"))))

    def decrypt(self, room: RoomId, source: Json, bridges: Sequence[str] = ()) -> Json | None:
        """The event as if it had come in the clear, or None while no key opens it.

        A key opens only events of its own sender, or of those for whom they are one of `bridges`;
        only in its own room; and each ciphertext only once. What breaks the last two rules comes
        back with no type, and so is ignored.
        """
        wire = object_at(source, "content")
        for sharer in (text_at(source, "sender"), *bridges):
            name = _name(room, sharer, text_at(wire, "session_id"))
            if record := self._get(name):
                break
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
        self._untried.erase(name)
        self._proven.put(name, sharer, record)
        if is_replay or text_at(payload, "room_id") != room:
            return source | {"type": "", "content": {}}
        relation = {key: wire[key] for key in ("m.relates_to",) if key in wire}
        content = object_at(payload, "content") | relation
        return source | {"type": text_at(payload, "type"), "content": content}

    def discard(self, room: RoomId) -> None:
        for records in (self._proven, self._untried):
            for name, _ in records.all(_short(room)):
                records.erase(name)

    def prune(self) -> None:
        self._proven.prune()
        self._untried.prune()

    def _get(self, name: str) -> Record | None:
        return self._proven.get(name) or self._untried.get(name)


def _name(room: str, sender: str, session: str) -> str:
    return f"{_short(room)} {name_for(room, sender, session)}"


def _short(room: str) -> str:
    return hashlib.sha256(json.dumps(room).encode()).hexdigest()[:16]


def _session(record: Record) -> InboundGroupSession:
    return InboundGroupSession.from_pickle(record["pickle"].encode(), "", "", "")
