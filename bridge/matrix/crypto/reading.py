"""Reading timelines whose keys may come late.

An event without its key is announced as `Locked`, kept, and tried again with each sync. What is
kept changes only with the batch that announces it, so a crash can neither lose nor repeat one.
"""

import json
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import datetime, timedelta

from bridge import metrics
from bridge.core.clock import Clock
from bridge.core.events import Event, Locked, Unlocked
from bridge.core.ids import RoomId, UserId
from bridge.core.vault import Changes, Record, Vault
from bridge.core.wire import Json, text_at
from bridge.matrix.crypto.room_keys import RoomKeys
from bridge.matrix.events import parse_event

KEY_WAIT = timedelta(seconds=30)
"""How long a key may take before its message is reported, and later ones go ahead of it."""
_KEPT = timedelta(days=1)
_KEPT_PER_ROOM = 500
_LOCKED = "locked:"


class Reader:
    def __init__(self, account: UserId, vault: Vault, keys: RoomKeys, clock: Clock) -> None:
        self._account = account
        self._keys = keys
        self._clock = clock
        kept = sorted(vault.all(_LOCKED), key=lambda entry: entry[1]["order"])
        self._locked: dict[str, Record] = dict(kept)
        self._staged: dict[str, Record | None] = {}
        self._per_room: Counter[str] = Counter()

    def begin(self, *, has_new_keys: bool) -> dict[RoomId, list[Event]]:
        """Start a batch with what has become of the events that were locked."""
        self._staged = {}
        self._per_room = Counter(record["room"] for record in self._locked.values())
        news: dict[RoomId, list[Event]] = defaultdict(list)
        for name, record in self._locked.items():
            if event := self._retry(name, record, has_new_keys=has_new_keys):
                news[record["room"]].append(event)
        return news

    def peek(self, room: RoomId, source: Json) -> Event | None:
        """Read an event if its key is here, without waiting for one that is not."""
        event = parse_event(source, self._account, self._clock())
        if isinstance(event, Locked) and (clear := self._keys.decrypt(room, source)):
            return parse_event(clear, self._account, self._clock(), was_encrypted=True)
        return event

    def read(self, room: RoomId, source: Json) -> Event | None:
        now, event = self._clock(), self.peek(room, source)
        if not isinstance(event, Locked):
            return event
        if self._per_room[room] >= _KEPT_PER_ROOM:
            return replace(event, is_overdue=True)
        self._per_room[room] += 1
        self._staged[_LOCKED + event.id] = {
            "room": room,
            "source": source,
            "order": [now.timestamp(), len(self._staged)],
            "since": now.isoformat(),
            "is_overdue": False,
        }
        return event

    def staged(self) -> Changes:
        return {name: json.dumps(each) if each else None for name, each in self._staged.items()}

    def lacking(self) -> list[tuple[UserId, str]]:
        """The senders of what this batch has locked, each with their device's Curve25519 key."""
        sources = (
            each["source"]
            for name, each in self._staged.items()
            if each and name not in self._locked
        )
        return [
            (UserId(each["sender"]), text_at(each, "content", "sender_key")) for each in sources
        ]

    def committed(self) -> None:
        for name, record in self._staged.items():
            if record:
                self._locked[name] = record
            else:
                del self._locked[name]
        self._staged = {}

    def _retry(self, name: str, record: Record, *, has_new_keys: bool) -> Event | None:
        since = datetime.fromisoformat(record["since"])
        locked = parse_event(record["source"], self._account, since)
        assert isinstance(locked, Locked), "only locked events are kept"
        if has_new_keys and (clear := self._keys.decrypt(record["room"], record["source"])):
            self._staged[name] = None
            event = parse_event(clear, self._account, since, was_encrypted=True)
            return Unlocked(locked.id, event, was_overdue=record["is_overdue"])
        if not record["is_overdue"] and self._clock() >= since + KEY_WAIT:
            self._staged[name] = record | {"is_overdue": True}
            metrics.UNDECRYPTABLE.inc()
            return replace(locked, is_overdue=True)
        if self._clock() >= since + _KEPT:
            self._staged[name] = None
        return None
