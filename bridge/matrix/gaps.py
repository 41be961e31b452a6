"""How far each room has been read, where the sync's cursor does not say."""

from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from bridge.core.ids import RoomId, UserId
from bridge.core.vault import Changes, Vault

Kept = TypeVar("Kept")


@dataclass(frozen=True, slots=True)
class Page:
    """A page of `/messages` that has yet to be taken in."""

    token: str
    oldest: str | None = None
    """The id of its oldest event, once the pages before it have been looked for."""
    departed: tuple[UserId, ...] = ()
    """Who leaves the room in it."""


@dataclass(frozen=True, slots=True)
class Gap:
    """A room has events that the sync's cursor has passed, and the store lacks."""

    since: str
    """The cursor at which it opened."""
    is_arrival: bool
    """The account has just joined, so work begins at its invitation."""
    pages: tuple[Page, ...] = ()
    """The newest first."""
    floor: str | None = None
    """The id of the event at which reading back ends. Empty if none is that old."""
    has_loss: bool = False
    """A page has been given up."""


@dataclass(frozen=True, slots=True)
class Landmarks:
    """Where a room's news ends. A cursor cannot say, if a server fetches events afterwards."""

    events: tuple[str, ...] = ()
    """The last few that were taken in, the oldest first."""
    horizon: datetime | None = None
    """What was sent before this is history."""


class RoomRecords(Generic[Kept]):
    """One record for each room. A change is stored with a batch, and only then takes effect."""

    def __init__(self, vault: Vault, prefix: str, kind: type[Kept]) -> None:
        self._prefix, self._json = prefix, TypeAdapter(kind)
        self.stored = {
            RoomId(name.removeprefix(prefix)): self._json.validate_python(record)
            for name, record in vault.all(prefix)
        }
        self.staged: dict[RoomId, Kept | None] = {}

    def stage(self, room: RoomId, record: Kept | None) -> None:
        if record is not None or room in self.stored:
            self.staged[room] = record
        else:
            self.staged.pop(room, None)

    def changes(self) -> Changes:
        return {
            self._prefix + room: None if each is None else self._json.dump_json(each).decode()
            for room, each in self.staged.items()
        }

    def committed(self) -> None:
        for room, record in self.staged.items():
            if record is None:
                del self.stored[room]
            else:
                self.stored[room] = record
        self.staged = {}


class Gaps:
    def __init__(self, vault: Vault) -> None:
        self.open = RoomRecords(vault, "gap:", Gap)
        self.landmarks = RoomRecords(vault, "landmarks:", Landmarks)
        self._staged_for: str | None = None

    def get(self, room: RoomId) -> Gap | None:
        return self.open.stored.get(room)

    def staged(self, since: str | None, cursor: str) -> Changes:
        """What must commit with the batch that moves the cursor so."""
        self._staged_for = None if cursor == since else cursor
        return {**self.open.changes(), **self.landmarks.changes()}

    def committed(self) -> None:
        self.open.committed()
        self.landmarks.committed()
        self._staged_for = None

    def resume(self, stored_cursor: str | None) -> None:
        """After a failure. A commit may have taken effect though its answer was lost."""
        if stored_cursor is None or stored_cursor != self._staged_for:
            self.open.staged, self.landmarks.staged = {}, {}
        self.committed()
