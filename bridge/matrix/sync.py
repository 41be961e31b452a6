"""One answer of `/sync`, read into a `Batch`."""

from dataclasses import dataclass, field, replace

from bridge.core.events import Activity, Batch, Event
from bridge.core.ids import RoomId, UserId
from bridge.core.wire import Json, object_at, objects_at, text_at, texts_at
from bridge.matrix.backlogs import Backlogs, Reading
from bridge.matrix.clocks import Clocks
from bridge.matrix.crypto.machine import Machine
from bridge.matrix.direct import DirectChats
from bridge.matrix.errors import Unreachable
from bridge.matrix.gaps import Landmarks
from bridge.matrix.invitations import invitations_in
from bridge.matrix.rosters import Rosters, may_change_roster
from bridge.matrix.unlisted import passed_over


@dataclass(eq=False)
class Sync:
    rosters: Rosters
    crypto: Machine
    backlogs: Backlogs
    direct: DirectChats | None
    """With it, only direct chats are read."""
    _typing: dict[RoomId, frozenset[UserId]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._clocks = Clocks(self.crypto.device.user, self.crypto.vault, self.backlogs.clock)

    async def read(self, answer: Json, since: str | None, *, is_late: bool = False) -> Batch:
        """What happened after `since`. Without a cursor, only invitations are news."""
        if not (cursor := text_at(answer, "next_batch")):
            raise Unreachable("a sync without a cursor")
        crypto, backlogs, gaps = self.crypto, self.backlogs, self.backlogs.gaps
        self._clocks.begin(gaps.open.stored, is_late=is_late)
        invited, joined, left = (
            {RoomId(room): entry for room, entry in object_at(answer, "rooms", section).items()}
            for section in ("invite", "join", "leave")
        )
        for room in [
            *invited,
            *left,
            *(r for r in joined if self.rosters.is_outdated(r, joined[r])),
        ]:
            self.rosters.forget(room)
        await crypto.receive_sync(answer)
        if self.direct:
            await self.direct.receive_sync(answer)
        late = crypto.reader.begin(has_new_keys=crypto.has_new_keys)
        for room in (invited.keys() | left.keys()) - joined.keys():
            backlogs.drop(room)
        if since:
            self._add_news(joined, late, since, cursor)
        elif linked_at := crypto.device.linked_at:
            for room in invited:  # Should the owner accept, what came before the link is history.
                gaps.landmarks.stage(room, Landmarks(horizon=linked_at))
        results = await backlogs.collect()
        for room in late.keys() - {r.activity.room for r in results.readings} - {*results.ignored}:
            crypto.reader.postpone(room)
        activities = [self._decrypted(reading, late) for reading in results.readings]
        for room, events in results.ignored.items():
            crypto.room_keys.discard(room)
            entry, roster = {"timeline": {"events": events}}, self.rosters.known(room)
            if noted := passed_over(room, roster, entry, crypto.device.user, backlogs.clock()):
                activities.append(noted)
        return Batch(
            crypto.device,
            cursor,
            crypto.vault,
            {**crypto.reader.staged(), **gaps.staged(since, cursor)},
            crypto.trust,
            invitations=list(invitations_in(answer, crypto.device.user)),
            activities=activities,
            left=list(left),
            unread=[room for room, gap in gaps.open.staged.items() if gap],
            stuck=results.stuck,
            signals=crypto.signals,
            has_events=any(map(_has_events, joined.values())),
        )

    def _add_news(
        self, joined: dict[RoomId, Json], late: dict[RoomId, list[Event]], since: str, cursor: str
    ) -> None:
        for room in dict.fromkeys([*joined, *late]):
            entry = joined.get(room, {})
            typing = self._change_in_typing(room, entry)
            if _has_events(entry) or typing is not None or room in late:
                self.backlogs.add(room, entry, since, cursor, typing)

    def _decrypted(self, reading: Reading, late: dict[RoomId, list[Event]]) -> Activity:
        activity, room = reading.activity, reading.activity.room
        sources = self._clocks.dated(room, reading.sources, is_portal=activity.roster.is_bridged)
        read = (self.crypto.reader.read(room, each, activity.roster) for each in sources)
        events = filter(None, read)
        return replace(activity, events=[*late.get(room, ()), *events, *activity.events])

    def _change_in_typing(self, room: RoomId, entry: Json) -> frozenset[UserId] | None:
        """Our own typing comes back to us twice a turn, and is no reason to touch the store."""
        before = self._typing.get(room)
        for event in objects_at(entry, "ephemeral", "events"):
            if event.get("type") == "m.typing":  # Some servers ignore the filter, and add receipts.
                typists = frozenset(map(UserId, texts_at(event, "content", "user_ids")))
                self._typing[room] = typists - {self.crypto.device.user}
        return None if self._typing.get(room) == before else self._typing[room]


def _has_events(entry: Json) -> bool:
    return bool(objects_at(entry, "timeline", "events")) or may_change_roster(entry)
