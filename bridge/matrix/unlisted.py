"""Two-person rooms that are not marked as direct chats. Only who wrote, and when, is noted."""

from datetime import datetime

from bridge.core.events import Activity, PassedOver
from bridge.core.ids import RoomId, UserId
from bridge.core.rooms import Roster
from bridge.core.wire import Json, objects_at
from bridge.matrix.events import sent_at

_TALK = ("m.room.message", "m.room.encrypted", "m.sticker")


def passed_over(
    room: RoomId, roster: Roster | None, synced: Json, account: UserId, now: datetime
) -> Activity | None:
    """`synced` is the entry, in a `/sync`, of a room that is not read."""
    if roster is None or len(others := roster.members - {account}) != 1:
        return None
    (other,) = others
    for event in reversed(objects_at(synced, "timeline", "events")):
        if event.get("sender") == other and event.get("type") in _TALK:
            noted = PassedOver(other, sent_at(event, now))
            return Activity(room, roster, [noted], state_changed=False)
    return None
