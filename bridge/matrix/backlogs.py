"""Each room's news is read by a task of its own, so that no room can hold up the sync.

    sync ─► backlog ─► step: the roster, and a page if any is missing ─► the next batch
                         ▲───────────── until nothing is left ──────────────┘

Most rooms need one step, and no request. A room that is not done within a moment has a *gap*, which
is stored with the batch. Nothing is sent on that room's facts until the gap has closed.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import structlog

from bridge.core.backoff import backoff
from bridge.core.clock import Clock
from bridge.core.events import Activity, Departure
from bridge.core.failures import PassingFault
from bridge.core.ids import RoomId, UserId, server_of
from bridge.core.rooms import Roster
from bridge.core.wire import Json, id_at, number_at, object_at, objects_at, text_at
from bridge.matrix.client import Client
from bridge.matrix.direct import DirectChats
from bridge.matrix.errors import Denied, MatrixError, TooLarge, Unreachable
from bridge.matrix.gaps import Gap, Gaps, Landmarks, Page
from bridge.matrix.rosters import Rosters, may_change_roster
from bridge.matrix.timelines import (
    Progress,
    Timeline,
    from_own_join,
    is_arrival,
    within_horizon,
    without_oldest_page,
)

log = structlog.get_logger()

GRACE_SECONDS = 0.5
"""How long a batch waits for the rooms that are new in it."""
REFUSALS_BORNE = 5
"""Within about half a minute. Then the page is given up."""
FAILURES_BORNE = 6
"""Within about a minute, if each is quick. Then the owner hears that the room is stuck."""
_ROOMS_AT_ONCE = 8
_SLOT_SECONDS = 1.0
_LONGEST_TAIL = 50
_LANDMARKS = 10
_LATEST_DELIVERY = timedelta(days=7)
"""How long before our last reading an event that another server has yet to bring may be dated."""


@dataclass(frozen=True, slots=True)
class Reading:
    """A room's next events, not yet decrypted."""

    activity: Activity
    """All but those events. Its own come after them."""
    sources: Sequence[Json]


@dataclass(slots=True)
class Results:
    """What the steps have brought since the last batch."""

    readings: list[Reading] = field(default_factory=list)
    ignored: dict[RoomId, list[Json]] = field(default_factory=dict)
    """Rooms that are not the bridge's to read, with their last events."""
    stuck: list[RoomId] = field(default_factory=list)


_Outcome = tuple[Roster, Progress] | Exception | None


@dataclass(eq=False, slots=True)
class _Backlog:
    """A room's unread events: the gap's pages, then those before `edge`, then the tail."""

    timeline: Timeline
    gap: Gap
    head: str
    """The last cursor that brought news."""
    tail_at: datetime
    """The moment for which the ages in the tail are true."""
    edge: str = ""
    tail: list[Json] = field(default_factory=list)
    typing: frozenset[UserId] | None = None
    state_changed: bool = False
    is_roster_stale: bool = False
    """The state has changed since the step began."""
    step: asyncio.Task[_Outcome] | None = None
    failures: int = 0
    refusals: int = 0

    def age_tail(self, now: datetime) -> None:
        waited = max(0, (now - self.tail_at) // timedelta(milliseconds=1))
        self.tail, self.tail_at = [_older(event, waited) for event in self.tail], now


@dataclass(eq=False)
class Backlogs:
    """It lasts as long as syncs succeed. The next one goes on from the stored gaps."""

    client: Client
    rosters: Rosters
    direct: DirectChats | None
    gaps: Gaps
    clock: Clock
    tasks: asyncio.TaskGroup
    on_progress: Callable[[], None]

    def __post_init__(self) -> None:
        self._rooms: dict[RoomId, _Backlog] = {}
        self._slots = asyncio.Semaphore(_ROOMS_AT_ONCE)

    def resume(self, cursor: str | None) -> None:
        self.gaps.resume(cursor)
        if cursor:
            for room, gap in self.gaps.open.stored.items():
                self._backlog(room, gap, cursor).edge = cursor

    def close(self) -> None:
        for room in list(self._rooms):
            self._remove(room)

    @property
    def has_progress(self) -> bool:
        return any(each.step is None or each.step.done() for each in self._rooms.values())

    def add(
        self, room: RoomId, entry: Json, since: str, cursor: str, typing: frozenset[UserId] | None
    ) -> None:
        """`entry` is the room's part of the sync from `since` to `cursor`."""
        events = objects_at(entry, "timeline", "events")
        is_cut = bool(object_at(entry, "timeline").get("limited"))
        backlog = self._rooms.get(room)
        if backlog is None:
            gap = Gap(since, is_arrival(entry, self.client.user_id))
            backlog = self._backlog(room, gap, cursor)
            if gap.is_arrival:
                found = backlog.timeline.since_start(gap, events[::-1])
                is_cut, events = len(found) == len(events), found
        backlog.head = cursor
        backlog.age_tail(self.clock())
        backlog.tail += events
        if is_cut and (edge := text_at(entry, "timeline", "prev_batch")):
            backlog.edge, backlog.tail = edge, events
        elif len(backlog.tail) > max(_LONGEST_TAIL, len(events)):
            backlog.edge, backlog.tail = cursor, []
        if typing is not None:
            backlog.typing = typing
        if may_change_roster(entry):
            backlog.state_changed = backlog.is_roster_stale = True

    def drop(self, room: RoomId) -> None:
        """The account is no longer in the room, or is not to read it."""
        self._remove(room)
        self.gaps.open.stage(room, None)
        self.gaps.landmarks.stage(room, None)

    async def collect(self) -> Results:
        """Stages each change of a gap. If the batch is not stored, this object must be closed."""
        new = [self._start(each) for each in self._rooms.values() if each.step is None]
        if new:
            await asyncio.wait(new, timeout=GRACE_SECONDS)
        results = Results()
        for room, backlog in list(self._rooms.items()):
            is_done = backlog.step is not None and backlog.step.done()
            if backlog.step and is_done:
                self._take(room, backlog, backlog.step.result(), results)
            if room in self._rooms and (is_done or not self.gaps.get(room)):
                self.gaps.open.stage(room, backlog.gap)
        return results

    def _take(self, room: RoomId, backlog: _Backlog, outcome: _Outcome, results: Results) -> None:
        backlog.age_tail(self.clock())
        if isinstance(outcome, Exception):
            backlog.failures += 1
            if backlog.failures == FAILURES_BORNE:
                results.stuck.append(room)
            requested = outcome.wait if isinstance(outcome, Unreachable) else None
            self._start(backlog, requested or backoff(backlog.failures, first=2, longest=300))
            return
        if outcome is None and not backlog.is_roster_stale:
            results.ignored[room] = backlog.tail
            self.drop(room)
            return
        backlog.failures = backlog.refusals = 0
        if outcome:
            roster, progress = outcome
            backlog.gap = progress.gap
            if not (backlog.gap.pages or backlog.edge or backlog.is_roster_stale):
                events = [*progress.events, *backlog.tail]
                results.readings.append(self._reading(backlog, roster, events, is_last=True))
                self._remove(room)
                self.gaps.open.stage(room, None)
                return
            if progress.events:
                results.readings.append(
                    self._reading(backlog, roster, progress.events, is_last=False)
                )
        self._start(backlog)

    def _reading(
        self, backlog: _Backlog, roster: Roster, events: Sequence[Json], *, is_last: bool
    ) -> Reading:
        room, gap, now = backlog.timeline.room, backlog.gap, self.clock()
        landmarks, has_loss = self._landmarks(room), is_last and gap.has_loss
        if gap.is_arrival and (stay := from_own_join(events, self.client.user_id)):
            # What follows the join is news, however slow the clock that has dated it.
            events = [*within_horizon(events[: -len(stay)], landmarks, now), *stay]
            landmarks = replace(landmarks, horizon=None)
        elif gap.is_arrival or self.gaps.get(room):
            events = within_horizon(events, landmarks, now)
        if is_last and not self._federates(roster):
            self.gaps.landmarks.stage(room, None)
        elif events or has_loss:
            ids = [*(() if has_loss else landmarks.events), *(id_at(e, "event_id") for e in events)]
            horizon = now - _LATEST_DELIVERY if is_last else landmarks.horizon
            self.gaps.landmarks.stage(room, Landmarks(tuple(ids[-_LANDMARKS:]), horizon))
        # Whoever leaves later was there to hear these, which the roster no longer shows.
        later = [member for page in gap.pages for member in page.departed]
        later += () if is_last else backlog.timeline.departed(backlog.tail)
        activity = Activity(
            room,
            roster,
            [Departure(member) for member in dict.fromkeys(later)],
            backlog.state_changed or self.gaps.get(room) is not None,
            backlog.typing,
            has_loss,
        )
        backlog.typing = None
        return Reading(activity, events)

    def _start(self, backlog: _Backlog, delay: float = 0) -> asyncio.Task[_Outcome]:
        if backlog.edge and not backlog.gap.pages:
            backlog.gap, backlog.edge = replace(backlog.gap, pages=(Page(backlog.edge),)), ""
        backlog.is_roster_stale = False
        backlog.step = self.tasks.create_task(self._step(backlog, delay))
        backlog.step.add_done_callback(lambda _: self.on_progress())
        return backlog.step

    async def _step(self, backlog: _Backlog, delay: float) -> _Outcome:
        room = backlog.timeline.room
        if delay:
            await asyncio.sleep(delay)
        try:
            if self.direct and self.direct.is_group(room):
                return None
            if self.rosters.known(room) and not backlog.gap.pages:
                return await self._read(backlog)
            async with self._slot():
                return await self._read(backlog)
        except (MatrixError, PassingFault) as error:
            log.warning("a room cannot be read for now", cause=str(error))
            return error
        except Exception as error:
            log.exception("a room cannot be read for now")
            return error

    async def _read(self, backlog: _Backlog) -> _Outcome:
        room, gap = backlog.timeline.room, backlog.gap
        if self.direct and not await self.direct.includes(room):
            return None
        roster = await self.rosters.get(room)
        if not gap.pages:
            return roster, Progress(gap)
        head = backlog.head if self._federates(roster) else None
        try:
            return roster, await backlog.timeline.advance(gap, self._landmarks(room), head)
        except (Denied, TooLarge):
            backlog.refusals += 1
            if backlog.refusals < REFUSALS_BORNE and not gap.has_loss:
                raise
        return roster, Progress(without_oldest_page(gap))

    @asynccontextmanager
    async def _slot(self) -> AsyncIterator[None]:
        """A slow room gives up its slot, or a few that hang would keep all others waiting."""
        await self._slots.acquire()
        with ExitStack() as held:
            held.callback(self._slots.release)
            held.callback(asyncio.get_running_loop().call_later(_SLOT_SECONDS, held.close).cancel)
            yield

    def _backlog(self, room: RoomId, gap: Gap, cursor: str) -> _Backlog:
        timeline = Timeline(self.client, room, self.clock)
        self._rooms[room] = _Backlog(timeline, gap, cursor, self.clock())
        return self._rooms[room]

    def _remove(self, room: RoomId) -> None:
        if (backlog := self._rooms.pop(room, None)) and backlog.step:
            backlog.step.cancel()

    def _landmarks(self, room: RoomId) -> Landmarks:
        return self.gaps.landmarks.stored.get(room) or Landmarks()

    def _federates(self, roster: Roster) -> bool:
        own = server_of(self.client.user_id)
        return any(server_of(each) != own for each in roster.members | roster.former)


def _older(event: Json, millis: int) -> Json:
    age = number_at(event, "unsigned", "age")
    if age is None:
        return event
    return event | {"unsigned": object_at(event, "unsigned") | {"age": age + millis}}
