"""Rooms whose events could not be fetched. Each waits alone, and the account's sync goes on."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta

from bridge.core.backoff import backoff
from bridge.core.clock import Clock
from bridge.core.ids import RoomId
from bridge.core.vault import Changes, Vault

_GAP = "gap:"
_FIRST_DEADLINE, _LONGEST_DEADLINE = 10.0, 120.0


@dataclass(frozen=True, slots=True)
class Gap:
    since: str
    """The cursor up to which the room has been read."""
    is_arrival: bool
    failures: int = 0
    retry_at: datetime | None = None

    @property
    def deadline(self) -> float:
        """The deadline grows with each failure, since a long gap may simply need longer."""
        return min(_FIRST_DEADLINE * (self.failures + 1), _LONGEST_DEADLINE)

    def as_json(self) -> str:
        return json.dumps({"since": self.since, "is_arrival": self.is_arrival})


class Gaps:
    """A gap is stored with the batch that opens or closes it, and only then takes effect."""

    def __init__(self, vault: Vault, clock: Clock) -> None:
        self._clock = clock
        self._open = {RoomId(name.removeprefix(_GAP)): Gap(**gap) for name, gap in vault.all(_GAP)}
        self._staged: dict[RoomId, Gap | None] = {}

    def get(self, room: RoomId) -> Gap | None:
        return self._open.get(room)

    def begin(self) -> list[RoomId]:
        """Start a batch. Returns the rooms that are due for another try."""
        self._staged, now = {}, self._clock()
        return [room for room, gap in self._open.items() if (gap.retry_at or now) <= now]

    def fail(self, room: RoomId, gap: Gap) -> None:
        wait = timedelta(seconds=backoff(gap.failures + 1, first=2, longest=600))
        self._staged[room] = Gap(gap.since, gap.is_arrival, gap.failures + 1, self._clock() + wait)

    def close(self, room: RoomId) -> None:
        if room in self._open:
            self._staged[room] = None

    def opened(self) -> list[RoomId]:
        """The rooms whose gap this batch has opened."""
        return [room for room, gap in self._staged.items() if gap and room not in self._open]

    def soonest_retry(self) -> datetime | None:
        return min((gap.retry_at or self._clock() for gap in self._open.values()), default=None)

    def staged(self) -> Changes:
        return {_GAP + room: gap.as_json() if gap else None for room, gap in self._staged.items()}

    def committed(self) -> None:
        self._open = {room: gap for room, gap in (self._open | self._staged).items() if gap}
        self._staged = {}
