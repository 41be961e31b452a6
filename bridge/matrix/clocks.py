"""Putting each event of a timeline on our own clock, before any rule compares its time.

An event's date is by its sender's server, whose clock may be wrong. Its `age` needs no clock, but
an event from another server has none, or one that was reckoned from that date. So a live event
happened as it came, and one that is read after an outage is dated by how far off its server's clock
was when last heard live. The room's order bounds both.
"""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from itertools import accumulate

from bridge.core.clock import Clock
from bridge.core.events import PART
from bridge.core.ids import RoomId, UserId, server_of
from bridge.core.limits import DAY, MINUTE
from bridge.core.vault import Vault
from bridge.core.wire import Json, number_at, object_at, text_at

_SKEW = "skew:"
_MOST_SERVERS = 1000
_MILLISECOND = timedelta(milliseconds=1)
_SMALLEST_SKEW, _LARGEST_SKEW = MINUTE // _MILLISECOND, DAY // _MILLISECOND
"""Less may be a slow delivery. More is an event that really is old."""
_LIVE = MINUTE // _MILLISECOND
"""Events are live if their room had none unread this long ago. Times are in milliseconds."""


class Clocks:
    """It lasts as long as one unbroken run of syncs."""

    def __init__(self, account: UserId, vault: Vault, clock: Clock) -> None:
        self._home, self._vault, self._clock = server_of(account), vault, clock
        self._skews = {name: int(record["behind"]) for name, record in vault.all(_SKEW)}
        self._synced_at = self._synced_before = 0
        self._unread_since: dict[RoomId, int] = {}

    def begin(self, gaps: Iterable[RoomId], *, is_late: bool = False) -> None:
        """Call this as each sync's answer comes, with the rooms that are unread from before.

        If we are late for it, its events did not happen as they came, any more than in an outage.
        """
        self._unread_since = {r: self._unread_since.get(r, self._synced_before) for r in gaps}
        self._synced_before, self._synced_at = 0 if is_late else self._synced_at, self._now()

    def dated(self, room: RoomId, timeline: Sequence[Json], *, is_portal: bool) -> list[Json]:
        """In a portal, a date may be that of an imported message."""
        now, since = self._now(), self._unread_since.get(room, self._synced_before)
        live_since = since if 0 <= now - since < _LIVE else None
        aged = [self._aged(event, now) for event in timeline]
        arrivals = [now if at is None and live_since else at for at in aged]
        skews = self._learn(timeline, arrivals, is_portal=is_portal)
        times = []
        for event, at in zip(timeline, aged, strict=True):
            guess = (_date(event) or now) + skews.get(_server(event), self._skew_of(event))
            if live_since and (is_portal or now - guess < _LARGEST_SKEW):
                guess = max(guess, live_since)
            times.append(guess if at is None else at)
        floors = accumulate(times, max)
        known = [now if at is None else at for at in reversed(aged)]
        ceilings = reversed(list(accumulate(known, min)))
        return [
            self._redated(event, None if at else min(floor, ceiling), now, is_portal=is_portal)
            for event, at, floor, ceiling in zip(timeline, aged, floors, ceilings, strict=True)
        ]

    def _aged(self, event: Json, now: int) -> int | None:
        """When it came, where our homeserver can tell."""
        age = number_at(event, "unsigned", "age")
        return None if age is None or _server(event) != self._home else now - max(age, 0)

    def _learn(
        self, timeline: Sequence[Json], arrivals: Sequence[int | None], *, is_portal: bool
    ) -> dict[str, int]:
        """How far behind each server's clock is. A delay adds to that, so the least counts."""
        skews: dict[str, int] = {}
        for event, at in zip(timeline, arrivals, strict=True):
            is_own_date = "state_key" in event or PART in object_at(event, "content")
            if at is not None and (is_own_date or not is_portal):
                skew, server = at - _date(event), _server(event)
                if abs(skew) < _LARGEST_SKEW:
                    skews[server] = min(skew, skews.get(server, skew))
        for server, skew in skews.items():
            name = _SKEW + server
            has_room = name in self._skews or len(self._skews) < _MOST_SERVERS
            if has_room and abs(skew - self._skews.get(name, 0)) > _SMALLEST_SKEW:
                self._skews[name] = skew if abs(skew) > _SMALLEST_SKEW else 0
                self._vault.put(name, {"behind": self._skews[name]})
        return skews

    def _skew_of(self, event: Json) -> int:
        return self._skews.get(_SKEW + _server(event), 0)

    def _redated(self, event: Json, at: int | None, now: int, *, is_portal: bool) -> Json:
        """`at` is None if its age stands."""
        date = _date(event) and _date(event) + self._skew_of(event)
        if at is None:
            return event | {"origin_server_ts": date}
        unsigned = object_at(event, "unsigned") | {"age": now - at}
        return event | {"origin_server_ts": date if is_portal else at, "unsigned": unsigned}

    def _now(self) -> int:
        return round(self._clock().timestamp() * 1000)


def _date(event: Json) -> int:
    return number_at(event, "origin_server_ts") or 0


def _server(event: Json) -> str:
    return server_of(UserId(text_at(event, "sender")))
