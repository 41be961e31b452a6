"""Which visitors are typing. It is in memory alone: after a restart, nobody is waited for."""

from datetime import datetime

from bridge.core.ids import RoomKey
from bridge.core.moments import FOREVER


class Typists:
    def __init__(self) -> None:
        self._until: dict[RoomKey, datetime] = {}

    def until(self, room: RoomKey) -> datetime | None:
        """When the visitor last stopped typing; far ahead, if they are at it."""
        return self._until.get(room)

    def note(self, room: RoomKey, now: datetime, *, is_typing: bool) -> bool:
        """True if the visitor has just stopped."""
        has_stopped = not is_typing and self._until.get(room) == FOREVER
        if is_typing or has_stopped:
            self._until[room] = FOREVER if is_typing else now
        return has_stopped
