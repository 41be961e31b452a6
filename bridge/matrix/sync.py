"""One `/sync`, read into a `Batch`."""

import asyncio
from dataclasses import dataclass, field
from urllib.parse import quote
from uuid import uuid4

import structlog
from nio import Api

from bridge.core.clock import Clock
from bridge.core.events import Activity, Batch, Event
from bridge.core.ids import RoomId, UserId
from bridge.core.rooms import Roster
from bridge.core.wire import Json, object_at, objects_at, text_at, texts_at
from bridge.matrix.client import Client
from bridge.matrix.crypto.machine import Machine
from bridge.matrix.direct import DIRECT, DirectChats
from bridge.matrix.errors import Unreachable
from bridge.matrix.events import sent_at
from bridge.matrix.gaps import Gap, Gaps
from bridge.matrix.invitations import invitations_in
from bridge.matrix.rosters import Rosters
from bridge.matrix.timelines import across_gap, is_arrival, whole_timeline
from bridge.matrix.unlisted import passed_over

log = structlog.get_logger()

LONG_POLL_SECONDS = 20.0
_POLL_MARGIN_SECONDS = 15.0
_ROOMS_AT_ONCE = 8
_NOTHING = {"not_types": ["*"]}


@dataclass(eq=False)
class Sync:
    client: Client
    rosters: Rosters
    crypto: Machine
    gaps: Gaps
    direct: DirectChats | None
    """With it, only direct chats are read."""
    clock: Clock
    _typing: dict[RoomId, frozenset[UserId]] = field(default_factory=dict)
    _filter_id: str = ""

    async def fetch(self, since: str | None, *, wait: bool) -> Json:
        seconds = LONG_POLL_SECONDS if wait else 0.0
        if retry := self.gaps.soonest_retry():
            seconds = max(0, min(seconds, (retry - self.clock()).total_seconds()))
        usual = await self._usual_filter()
        return await self.client.call(
            Api.sync,
            since,
            timeout=round(seconds * 1000),
            filter=usual if wait and since else _filter(is_first=not since, is_fresh=not wait),
            set_presence="offline",
            seconds=seconds + _POLL_MARGIN_SECONDS if seconds else None,
        )

    async def _usual_filter(self) -> str:
        """The filter's id. Synapse spends milliseconds validating a filter that is sent whole."""
        if not self._filter_id:
            path = f"/user/{quote(self.client.user_id, safe='')}/filter"
            stored = await self.client.request("POST", path, _filter())
            if not (filter_id := text_at(stored, "filter_id")):
                raise Unreachable("a filter without an id")
            self._filter_id = filter_id
        return self._filter_id

    async def read(self, answer: Json, since: str | None) -> Batch:
        """What happened after `since`. Without a cursor, only invitations are news."""
        if not (cursor := text_at(answer, "next_batch")):
            raise Unreachable("a sync without a cursor")
        invited, joined, left = (
            {RoomId(room): entry for room, entry in object_at(answer, "rooms", section).items()}
            for section in ("invite", "join", "leave")
        )
        for room in [*invited, *left, *(room for room in joined if _changes_state(joined[room]))]:
            self.rosters.forget(room)
        await self.crypto.receive_sync(answer)
        if self.direct:
            await self.direct.receive_sync(answer)
        late = self.crypto.reader.begin(has_new_keys=self.crypto.has_new_keys)
        activities = await self._activities(joined, late, since, cursor) if since else []
        return Batch(
            self.crypto.device,
            cursor,
            self.crypto.vault,
            {**self.crypto.reader.staged(), **self.gaps.staged()},
            self.crypto.trust,
            invitations=list(invitations_in(answer, self.client.user_id)),
            activities=activities,
            left=list(left),
            unread=self.gaps.opened(),
            has_events=any(map(_has_events, joined.values())),
        )

    async def _activities(
        self, joined: dict[RoomId, Json], late: dict[RoomId, list[Event]], since: str, cursor: str
    ) -> list[Activity]:
        slots, due = asyncio.Semaphore(_ROOMS_AT_ONCE), self.gaps.begin()

        async def read(room: RoomId) -> Activity | None:
            entry, gap = joined.get(room, {}), self.gaps.get(room)
            typing = self._change_in_typing(room, entry)
            has_news = room in due if gap else _has_events(entry) or typing is not None
            if not (has_news or room in late):
                return None
            unread = gap or Gap(since, is_arrival(entry, self.client.user_id))
            try:
                async with slots, asyncio.timeout(unread.deadline):
                    found = await self._fetch_room(room, entry, unread, cursor)
            except (Unreachable, TimeoutError) as error:
                if room in late:  # The batch would remove the late events from the vault.
                    raise Unreachable("a room with late keys cannot be read") from None
                log.warning("a room cannot be read for now", cause=str(error) or "timeout")
                self.gaps.fail(room, unread)
                return None
            self.gaps.close(room)
            if found is None:
                self.crypto.room_keys.discard(room)
                user, now = self.client.user_id, self.clock()
                return passed_over(room, self.rosters.known(room), entry, user, now)
            roster, timeline = found
            events = (self.crypto.reader.read(room, source, roster) for source in timeline)
            said = late.get(room, []) + [event for event in events if event]
            return Activity(room, roster, said, bool(gap) or _changes_state(entry), typing)

        try:
            async with asyncio.TaskGroup() as tasks:
                reads = [
                    tasks.create_task(read(room)) for room in dict.fromkeys([*joined, *late, *due])
                ]
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return [activity for each in reads if (activity := each.result())]

    async def _fetch_room(
        self, room: RoomId, entry: Json, unread: Gap, cursor: str
    ) -> tuple[Roster, list[Json]] | None:
        """None for a room that is not the bridge's to read."""
        if self.direct and not await self.direct.includes(room):
            return None
        if self.gaps.get(room):
            timeline = await across_gap(self.client, room, unread, cursor)
        else:
            timeline = await whole_timeline(self.client, room, entry, unread.since)
        linked_at = self.crypto.device.linked_at
        if linked_at and unread.is_arrival:  # It may have been invited before the link.
            timeline = [each for each in timeline if sent_at(each, self.clock()) >= linked_at]
        return await self.rosters.get(room), timeline

    def _change_in_typing(self, room: RoomId, entry: Json) -> frozenset[UserId] | None:
        """Our own typing comes back to us twice a turn, and is no reason to touch the store."""
        before = self._typing.get(room)
        for event in objects_at(entry, "ephemeral", "events"):
            typists = frozenset(map(UserId, texts_at(event, "content", "user_ids")))
            self._typing[room] = typists - {self.client.user_id}
        return None if self._typing.get(room) == before else self._typing[room]


def _has_events(entry: Json) -> bool:
    timeline = object_at(entry, "timeline")
    return bool(timeline.get("events") or timeline.get("limited")) or _changes_state(entry)


def _changes_state(entry: Json) -> bool:
    return bool(objects_at(entry, "state", "events")) or any(
        "state_key" in event for event in objects_at(entry, "timeline", "events")
    )


def _filter(*, is_first: bool = False, is_fresh: bool = False) -> Json:
    # Synapse answers a repeated request from a cache for two minutes, which would make an account
    # that has just restarted look caught up. A filter that was never seen before misses the cache.
    presence = {"not_types": ["*", uuid4().hex]} if is_fresh else _NOTHING
    return {
        "presence": presence,
        "account_data": {"types": [DIRECT]},
        "room": {
            "ephemeral": {"types": ["m.typing"]},
            "account_data": _NOTHING,
            "state": _NOTHING if is_first else {},
            "timeline": {"limit": 1 if is_first else 50},
        },
    }
