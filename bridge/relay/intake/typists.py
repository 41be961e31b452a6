"""Who is typing. It is in memory alone: after a restart, nobody is waited for."""

from collections.abc import Set
from datetime import datetime

from bridge.core.ids import RoomId, RoomKey, UserId
from bridge.core.moments import FOREVER
from bridge.core.rooms import Room


class Typists:
    def __init__(self) -> None:
        self._until: dict[tuple[UserId, RoomId], dict[UserId, datetime]] = {}
        self._waiting: dict[tuple[UserId, RoomId], RoomKey] = {}

    def until(self, room: Room, visitor: UserId) -> datetime | None:
        """When the visitor last stopped typing; far ahead, if they are at it."""
        until = self._until.get((room.account, room.id), {}).get(visitor)
        if until == FOREVER:
            self._waiting[room.account, room.id] = room.key
        return until

    def note(
        self, account: UserId, room: RoomId, typing: Set[UserId], now: datetime
    ) -> RoomKey | None:
        """Gives the conversation that has been waiting for this, if one has."""
        stopped = {
            user: min(end, now) for user, end in self._until.get((account, room), {}).items()
        }
        self._until[account, room] = stopped | dict.fromkeys(typing, FOREVER)
        return self._waiting.pop((account, room), None)
