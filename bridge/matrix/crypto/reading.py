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
from bridge.core.devices import Device
from bridge.core.events import Event, Locked, Unlocked, Withheld
from bridge.core.ids import RoomId, UserId, server_of
from bridge.core.rooms import Roster
from bridge.core.vault import Changes, Record, Vault
from bridge.core.wire import Json, id_at
from bridge.matrix.crypto.records import MEGABYTE
from bridge.matrix.crypto.room_keys import RoomKeys
from bridge.matrix.crypto.sessions import Peer
from bridge.matrix.crypto.withheld import WithheldKeys
from bridge.matrix.events import parse_event

KEY_WAIT = timedelta(seconds=30)
"""How long a key may take before its message is reported, and later ones go ahead of it."""
_KEPT = timedelta(days=1)
"""After the report, an event may still turn out to be the owner's `!off`, or an edit."""
_SMALLEST = 4096
"""What an event counts for at least, so that the sizes also limit their number."""
_SIZE_PER_ROOM = 500 * _SMALLEST
_SIZE = 32 * MEGABYTE
_LOCKED = "locked:"


class Reader:
    def __init__(
        self, device: Device, vault: Vault, keys: RoomKeys, withheld: WithheldKeys, clock: Clock
    ) -> None:
        self._account, self._is_linked = device.user, device.linked_at is not None
        self._keys, self._withheld, self._clock = keys, withheld, clock
        kept = sorted(vault.all(_LOCKED), key=lambda entry: entry[1]["order"])
        self._locked: dict[str, Record] = dict(kept)
        self._staged: dict[str, Record | None] = {}
        self._per_room: Counter[str] = Counter()
        self._behind: set[str] = set()
        """Rooms whose events have yet to be tried with the newest keys."""
        self._postponed: set[str] = set()

    def begin(self, *, has_new_keys: bool) -> dict[RoomId, list[Event]]:
        """Start a batch with what has become of the events that were locked."""
        self._staged, self._per_room, self._postponed = {}, Counter(), set()
        size = 0
        news: dict[RoomId, list[Event]] = defaultdict(list)
        for name, record in self._locked.items():
            may_open = has_new_keys or record["room"] in self._behind
            if event := self._retry(name, record, has_new_keys=may_open):
                news[record["room"]].append(event)
        for name, record in reversed(self._locked.items()):
            if kept := self._staged.get(name, record):
                # Half of the space is held free for events whose key is still awaited.
                if kept["is_overdue"] and size + _size(kept) > _SIZE // 2:
                    self._staged[name] = None
                else:
                    size += _size(kept)
                    self._per_room[kept["room"]] += _size(kept)
        return news

    def postpone(self, room: RoomId) -> None:
        """Leave a room out of this batch. What `begin` gave for it comes again with the next."""
        self._postponed.add(room)
        for name, record in self._locked.items():
            if record["room"] == room:
                self._staged.pop(name, None)

    def peek(self, room: RoomId, source: Json, roster: Roster | None = None) -> Event | None:
        """Read an event if its key is here, without waiting for one that is not."""
        event = parse_event(source, self._account, self._clock())
        if not isinstance(event, Locked):
            return event
        if clear := self._keys.decrypt(room, source, self._bridges_for(event.sender, roster)):
            return parse_event(clear, self._account, self._clock(), was_encrypted=True)
        return event

    def read(self, room: RoomId, source: Json, roster: Roster | None = None) -> Event | None:
        now, event = self._clock(), self.peek(room, source, roster)
        if not isinstance(event, Locked):
            return event
        bots = roster.bridge_bots if roster and event.sender == self._account else ()
        if any(self._keys.has(room, source, bot) for bot in bots):
            return event  # The owner wrote on the other network. That counts, but stays unread.
        bridges = self._bridges_for(event.sender, roster)
        record: Record = {
            "room": room,
            "source": source,
            "bridges": bridges,
            "size": len(json.dumps([source, bridges])),
            "order": [now.timestamp(), len(self._staged)],
            "since": now.isoformat(),
        }
        event = self._with_cause(event, record)
        size = _size(record)
        if self._per_room[room] + size > _SIZE_PER_ROOM or self._per_room.total() + size > _SIZE:
            return _overdue(event)
        self._per_room[room] += size
        self._staged[_LOCKED + event.id] = record | {"is_overdue": _is_refused(event)}
        return _overdue(event) if _is_refused(event) else event

    def staged(self) -> Changes:
        return {name: json.dumps(each) if each else None for name, each in self._staged.items()}

    def lacking(self) -> list[Peer]:
        """The devices that may have sent the keys of what this batch has locked."""
        return [
            Peer(sharer, id_at(record["source"], "content", "sender_key"))
            for name, record in self._staged.items()
            if record and name not in self._locked and not record["is_overdue"]
            for sharer in _sharers(record)
        ]

    def committed(self) -> None:
        for name, record in self._staged.items():
            if record:
                self._locked[name] = record
            else:
                del self._locked[name]
        self._staged, self._behind = {}, self._postponed

    def _bridges_for(self, sender: UserId, roster: Roster | None) -> list[str]:
        """In a portal, the bridge's bot shares the key, and the bridge's users send with it.

        Any member may call themselves a bridge. So that counts only for users of their own
        server, which could speak for those anyway, and never for the owner.
        """
        if not (roster and self._is_linked) or sender == self._account:
            return []
        bots = roster.bridge_bots - {self._account}
        return sorted(bot for bot in bots if server_of(bot) == server_of(sender))

    def _retry(self, name: str, record: Record, *, has_new_keys: bool) -> Event | None:
        since, source = datetime.fromisoformat(record["since"]), record["source"]
        locked = parse_event(source, self._account, since)
        assert isinstance(locked, Locked), "only locked events are kept"
        bridges = record.get("bridges", ())
        if has_new_keys and (clear := self._keys.decrypt(record["room"], source, bridges)):
            self._staged[name] = None
            event = parse_event(clear, self._account, since, was_encrypted=True)
            return Unlocked(locked.id, event)
        age = abs(self._clock() - since)  # The clock may have been set back.
        if not record["is_overdue"]:
            locked = self._with_cause(locked, record)
            if age >= KEY_WAIT or _is_refused(locked):
                self._staged[name] = record | {"is_overdue": True}
                return _overdue(locked)
        elif age >= _KEPT:
            self._staged[name] = None
        return None

    def _with_cause(self, locked: Locked, record: Record) -> Locked:
        cause = self._withheld.cause(record["room"], record["source"], _sharers(record))
        return replace(locked, withheld=cause)


def _is_refused(locked: Locked) -> bool:
    """Then its key is not waited for. A missing channel, though, may yet be opened."""
    return locked.withheld not in (None, Withheld.NO_CHANNEL)


def _overdue(locked: Locked) -> Locked:
    metrics.UNDECRYPTABLE.inc()
    return replace(locked, is_overdue=True)


def _sharers(record: Record) -> list[str]:
    return [record["source"]["sender"], *record.get("bridges", ())]


def _size(record: Record) -> int:
    size: int = record.get("size", 0)
    return max(size, _SMALLEST)
