"""When an owner is busy, by their calendar and by the meetings that they have confirmed."""

import asyncio
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, tzinfo
from weakref import WeakValueDictionary

from bridge.config import Config
from bridge.core.audience import may_hear
from bridge.core.conversations import Conversation, Owner
from bridge.core.ids import UserId
from bridge.core.limits import DAY, MINUTE
from bridge.core.zones import zone_name
from bridge.knowledge.calendars.faults import Fault
from bridge.knowledge.calendars.intervals import Interval, merged, whole_days
from bridge.knowledge.calendars.reading import read_calendar
from bridge.relay import notices
from bridge.store import Database
from bridge.texts import Phrase

HORIZON = timedelta(days=365)
KEPT_FOR = MINUTE
"""However many visitors ask, a calendar is fetched once in this time. A failure is kept too."""
UNREADABLE = "calendar:"
"""The topic under which an owner hears, once a day, that theirs cannot be read."""


@dataclass(frozen=True, slots=True)
class _Reading:
    source: tuple[str, tzinfo] = field(repr=False)
    at: datetime
    busy: list[Interval] | Fault


class Calendars:
    def __init__(self, config: Config, database: Database) -> None:
        self._private_hosts = config.calendar.private_hosts
        self._database = database
        self._readings: dict[UserId, _Reading] = {}
        # An owner has one reading under way, and so at most one of the child processes.
        self._locks: WeakValueDictionary[UserId, asyncio.Lock] = WeakValueDictionary()

    async def read(self, owner: Owner, *, afresh: bool = False) -> list[Interval] | Fault:
        """The calendar alone, up to the horizon. Call it outside any transaction."""
        assert owner.calendar, "only a connected calendar is read"
        clock, zone = self._database.clock, owner.rules.zone
        async with self._locks.setdefault(owner.id, asyncio.Lock()):
            now, source = clock(), (owner.calendar, zone)
            self._readings = {
                who: each for who, each in self._readings.items() if abs(now - each.at) < KEPT_FOR
            }
            if not afresh and (kept := self._readings.get(owner.id)) and kept.source == source:
                return kept.busy
            # The horizon may move on by a day while this is kept, and a meeting may end past it.
            window = whole_days(today(now, zone), today(now, zone) + HORIZON + 2 * DAY, zone)
            busy = await read_calendar(owner.calendar, self._private_hosts, window, zone)
            self._readings[owner.id] = _Reading(source, clock(), busy)
            return busy

    async def busy_times(self, owner: Owner) -> list[Interval] | None:
        """For a visitor's sake, with the meetings. None if they are unknown."""
        busy = await self.read(owner)
        async with self._database.transaction() as tx:
            if not isinstance(busy, Fault):
                meetings = await tx.meetings.of(owner.id, tx.now)
                return merged([*busy, *(Interval(each.start, each.end) for each in meetings)])
            await tx.locks.owner(owner.id)
            if (current := await tx.owners.get(owner.id)) and current.calendar == owner.calendar:
                news = Phrase("calendar.unreadable", why=fault_phrase(busy))
                await notices.tell_once(tx, owner.id, UNREADABLE, news)
        return None


def may_learn_free_times(conversation: Conversation) -> bool:
    owner, rules = conversation.owner, conversation.rules
    is_connected = bool(owner and owner.calendar)
    return is_connected and may_hear(conversation.visitor, rules.calendar_audience, rules.circles)


def today(now: datetime, zone: tzinfo) -> date:
    return now.astimezone(zone).date()


def fault_phrase(fault: Fault) -> Phrase:
    return Phrase(f"calendar_fault.{fault.problem}", detail=fault.detail)


def time_phrase(time: Interval, zone: tzinfo) -> Phrase:
    start, end = time.start.astimezone(zone), time.end.astimezone(zone)
    return Phrase(
        "meeting.time",
        day=Phrase(f"day.{start.weekday()}"),
        start=f"{start:%Y-%m-%d %H:%M}",
        end=f"{end:%H:%M}" if end.date() == start.date() else f"{end:%Y-%m-%d %H:%M}",
        zone=zone_name(zone),
    )
