"""A proposed meeting: as its card holds it, and as a file for both people's calendars."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo

from icalendar import Calendar, Event

from bridge.core.cards import Card
from bridge.core.media import Enclosure
from bridge.knowledge.calendars.intervals import Interval

_ON_A_CARD = re.compile(r"A meeting from (\S+) to (\S+)\. Topic: (.*)")


@dataclass(frozen=True, slots=True)
class Proposal:
    time: Interval
    topic: str = field(repr=False)
    """One line."""

    def as_text(self, zone: tzinfo) -> str:
        """A model reads this too, if the owner replies to the card in words."""
        start, end = (
            each.astimezone(zone).isoformat(timespec="minutes")
            for each in (self.time.start, self.time.end)
        )
        return f"A meeting from {start} to {end}. Topic: {self.topic}"


def proposal_on(card: Card) -> Proposal | None:
    """None if the card's text is erased or damaged."""
    if not (found := _ON_A_CARD.fullmatch(card.text or "")):
        return None
    start, end = (datetime.fromisoformat(each).astimezone(UTC) for each in found.group(1, 2))
    return Proposal(Interval(start, end), found[3])


def meeting_file(card: Card, time: Interval, title: str, people: str, zone: tzinfo) -> Enclosure:
    """Its UID is the card's, so a calendar that is given it twice shows one meeting."""
    event, calendar = Event(), Calendar()
    event.add("UID", f"{card.id}@dailiao")
    event.add("DTSTAMP", card.created_at)
    event.add("DTSTART", time.start)
    event.add("DTEND", time.end)
    event.add("SUMMARY", title)
    event.add("DESCRIPTION", people)
    event.add("STATUS", "CONFIRMED")
    calendar.add("VERSION", "2.0")
    calendar.add("PRODID", "-//dailiao//meeting//EN")
    calendar.add_component(event)
    name = f"meeting-{time.start.astimezone(zone):%Y-%m-%d-%H%M}.ics"
    return Enclosure(name, "text/calendar", calendar.to_ical().decode())
