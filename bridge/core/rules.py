"""An owner's wishes: whom their companion answers, when, and how."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any
from zoneinfo import ZoneInfo

from bridge.core.audience import Audience, Circles
from bridge.core.hours import Span, is_within
from bridge.core.ids import UserId, server_of
from bridge.core.periods import Period
from bridge.core.reasons import Reason

MAX_CONTACTS = 1000


class Mode(StrEnum):
    AUTO = "auto"
    AWAY = "away"
    DRAFT = "draft"
    WATCH = "watch"


@dataclass(frozen=True, slots=True)
class Contact:
    """What holds for one person, or one server, in place of what holds for all."""

    is_allowed: bool | None = None
    mode: Mode | None = None
    paused_until: datetime | None = None
    paused_from: datetime | None = None

    @property
    def pause(self) -> Period | None:
        return Period(self.paused_until, self.paused_from) if self.paused_until else None


@dataclass(frozen=True, slots=True)
class Rules:
    mode: Mode = Mode.AUTO
    grace: timedelta = timedelta(minutes=5)
    takeover: timedelta = timedelta(minutes=30)
    paused_until: datetime | None = None
    paused_from: datetime | None = None
    hours: tuple[Span, ...] = ()
    timezone: str | None = None
    away_until: datetime | None = None
    away_from: datetime | None = None
    only_allowed: bool = False
    contacts: Mapping[str, Contact] = field(default_factory=dict)
    """By user id or `*:server`, in lower case."""
    recap: bool = False
    label: str | None = None
    persona: str = ""
    speaks: bool = False
    digest_at: int | None = None
    """Minutes after the owner's midnight."""
    calls_wait: timedelta | None = None
    """How long a call rings for the owner before the companion takes it. None if it takes none."""
    circles: Circles = field(default_factory=dict)
    calendar_audience: Audience = field(default_factory=Audience)
    """Who may learn the owner's free times."""

    @property
    def zone(self) -> ZoneInfo:
        """For showing a time. One that the owner types is never read in an unknown zone."""
        return ZoneInfo(self.timezone or "UTC")

    @property
    def away(self) -> Period | None:
        return Period(self.away_until, self.away_from) if self.away_until else None

    def contact(self, pattern: str) -> Contact:
        return self.contacts.get(pattern.lower(), Contact())

    def with_contact(self, pattern: str, **changes: Any) -> "Rules":
        """With these fields of the pattern's `Contact` changed."""
        contacts = {**self.contacts, pattern.lower(): replace(self.contact(pattern), **changes)}
        kept = {name: each for name, each in contacts.items() if each != Contact()}
        return replace(self, contacts=kept)

    def mode_for(self, visitor: UserId) -> Mode:
        return self.contact(visitor).mode or self.mode

    def exclusion(self, visitor: UserId) -> Reason | None:
        """A word about the person outweighs one about their server."""
        for pattern in (visitor, f"*:{server_of(visitor)}"):
            if (is_allowed := self.contact(pattern).is_allowed) is not None:
                return None if is_allowed else Reason.BLOCKED
        return Reason.NOT_ALLOWED if self.only_allowed else None

    def pause_of(self, visitor: str | None) -> Period | None:
        """One visitor's own pause, or that of all answers. It may be over, or yet to begin."""
        if visitor:
            return self.contact(visitor).pause
        return Period(self.paused_until, self.paused_from) if self.paused_until else None

    def with_pause(self, visitor: str | None, period: Period | None) -> "Rules":
        start, end = (period.start, period.end) if period else (None, None)
        if visitor:
            return self.with_contact(visitor, paused_from=start, paused_until=end)
        return replace(self, paused_from=start, paused_until=end)

    def is_paused(self, visitor: UserId | None, moment: datetime) -> bool:
        pauses = (self.pause_of(None), self.pause_of(visitor))
        return any(pause and pause.covers(moment) for pause in pauses)

    def paused_contacts(self, now: datetime) -> list[str]:
        """Those who have a pause of their own that is not over."""
        return [who for who, each in self.contacts.items() if each.pause and now < each.pause.end]

    def is_away(self, moment: datetime) -> bool:
        return self.away is not None and self.away.covers(moment)

    def is_on_duty(self, moment: datetime) -> bool:
        if self.is_away(moment) or not self.hours:
            return True
        return self.timezone is not None and is_within(self.hours, moment, self.zone)
