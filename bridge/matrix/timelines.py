"""Reading what `/sync` left out of a room's timeline, one page at a time.

A server fetches the events that it has missed only for a client that reads backwards, and events
must be taken in forwards. So the way back keeps just each page's token, as far as the floor, and
the way forth reads the pages again. No more than a page is ever in memory.

    floor ◄── page 3 ◄── page 2 ◄── page 1 ◄── the sync's own timeline
              take in ─► take in ─► take in
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import dropwhile, takewhile
from typing import Any

from nio import Api, MessageDirection

from bridge.core.clock import Clock
from bridge.core.events import Departure
from bridge.core.ids import RoomId, UserId
from bridge.core.wire import Json, id_at, objects_at, text_at
from bridge.matrix.client import Client
from bridge.matrix.errors import Denied
from bridge.matrix.events import parse_event, sent_at
from bridge.matrix.gaps import Gap, Landmarks, Page

PAGE = 50
MOST_PAGES = 2000
"""Reading back ends here, and what is older is given up."""
_PAGE_BYTES = 16 * 1024 * 1024
"""An event holds 64 KiB, and a server adds its edit, its thread's last reply or its old content."""
_NO_EVENT = {"types": ["dailiao.none"]}


@dataclass(frozen=True, slots=True)
class Progress:
    gap: Gap
    """What is left of it."""
    events: Sequence[Json] = ()
    """The next to take in, the oldest first."""


@dataclass(frozen=True, slots=True)
class Timeline:
    client: Client
    room: RoomId
    clock: Clock

    async def advance(self, gap: Gap, landmarks: Landmarks, head: str | None) -> Progress:
        """Read the gap's oldest page. `head` is a cursor after it, for a room that federates."""
        if gap.floor is None and not gap.is_arrival:
            known = landmarks.events[0] if landmarks.events else await self._last_before(gap.since)
            return Progress(replace(gap, floor=known))
        *newer, page = gap.pages
        if head and page.oldest is None:
            await self._have_missing_fetched(page.token if newer else head, gap.since)
        events, end = await self._page(page.token, PAGE)
        found = self.since_start(gap, events)
        oldest = id_at(events[-1], "event_id") if events else ""
        is_history = bool(events) and not within_horizon(events, landmarks, self.clock())
        is_complete = (
            len(found) < len(events) or oldest == page.oldest or (is_history and not gap.is_arrival)
        )
        is_last = is_complete or end in ("", page.token)
        if is_last and not is_complete and head and gap.floor is None and not gap.has_loss:
            # A server that cannot reach the room's other servers shows no history, and no error.
            raise Denied("the history ends before the invitation")
        if not is_last and len(gap.pages) < MOST_PAGES:
            seen = Page(page.token, oldest, self.departed(events))
            return Progress(replace(gap, pages=(*newer, seen, Page(end))))
        floor = id_at(events[0], "event_id") if events else gap.floor
        rest = replace(gap, pages=tuple(newer), floor=floor, has_loss=gap.has_loss or not is_last)
        news = [each for each in found if id_at(each, "event_id") not in landmarks.events]
        return Progress(rest, news)

    def since_start(self, gap: Gap, newest_first: Sequence[Json]) -> list[Json]:
        """Those of the events that are in the gap, the oldest first."""
        account = self.client.user_id

        def is_news(event: Json) -> bool:
            is_floor = bool(gap.floor) and id_at(event, "event_id") == gap.floor
            return not (is_floor or (gap.is_arrival and _begins_stay(event, account)))

        return list(takewhile(is_news, newest_first))[::-1]

    def departed(self, events: Sequence[Json]) -> tuple[UserId, ...]:
        states = (each for each in events if "state_key" in each)
        parsed = (parse_event(each, self.client.user_id, self.clock()) for each in states)
        return tuple(each.member for each in parsed if isinstance(each, Departure))

    async def _last_before(self, cursor: str) -> str:
        """The cursor cannot serve as `to`: Synapse would leave out what it fetches afterwards."""
        # Asked for more than it has, Synapse fetches first, and gives those events as old ones.
        events, end = await self._page(cursor, 1)
        while not events and end not in ("", cursor):
            events, end = await self._page(cursor := end, PAGE)
        return id_at(events[0], "event_id") if events else ""

    async def _have_missing_fetched(self, token: str, since: str) -> None:
        """Synapse waits for other servers if it cannot fill a page. Else it may skip a hole."""
        await self._page(token, 2 * PAGE, end=since, message_filter=_NO_EVENT)

    async def _page(self, token: str, size: int, **options: Any) -> tuple[list[Json], str]:
        """The events before the token, the newest first, and the token for the next page."""
        back = partial(Api.room_messages, direction=MessageDirection.back, limit=size, **options)
        page = await self.client.call(back, self.room, token, max_bytes=_PAGE_BYTES)
        return objects_at(page, "chunk"), text_at(page, "end")


def without_oldest_page(gap: Gap) -> Gap:
    return replace(gap, pages=gap.pages[:-1], has_loss=True)


def within_horizon(events: Sequence[Json], landmarks: Landmarks, now: datetime) -> list[Json]:
    horizon = landmarks.horizon
    return [each for each in events if horizon is None or sent_at(each, now) >= horizon]


def is_arrival(synced: Json, account: UserId) -> bool:
    """Whether the account has joined the room since the last cursor."""
    return any(
        _is_own_join(event, account)
        for section in ("state", "timeline")
        for event in objects_at(synced, section, "events")
    )


def from_own_join(events: Sequence[Json], account: UserId) -> list[Json]:
    return list(dropwhile(lambda event: not _is_own_join(event, account), events))


def _is_own_join(event: Json, account: UserId) -> bool:
    return (
        _is_own_membership(event, account)
        and text_at(event, "content", "membership") == "join"
        and text_at(event, "unsigned", "prev_content", "membership") != "join"
    )


def _begins_stay(event: Json, account: UserId) -> bool:
    """Its invitation, or a join that needed none; or what came before, if a room hides those."""
    if event.get("type") == "m.room.create" or text_at(event, "unsigned", "membership") == "leave":
        return True
    return _is_own_membership(event, account) and (
        text_at(event, "content", "membership") != "join"
        or text_at(event, "unsigned", "prev_content", "membership") not in ("invite", "join")
    )


def _is_own_membership(event: Json, account: UserId) -> bool:
    return event.get("type") == "m.room.member" and event.get("state_key") == account
