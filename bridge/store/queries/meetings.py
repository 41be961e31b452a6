"""The meetings that owners have confirmed."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import delete, insert, select, update

from bridge.core.cards import Card
from bridge.core.ids import CardId, UserId
from bridge.store.queries import Queries
from bridge.store.tables import meetings

_MEETING = select(*meetings.c["number", "visitor", "starts_at", "ends_at"])


@dataclass(frozen=True, slots=True)
class Meeting:
    number: int
    """Its card's."""
    visitor: UserId | None
    """None once they are forgotten."""
    start: datetime
    end: datetime


class Meetings(Queries):
    async def add(
        self, card: Card, owner: UserId, visitor: UserId | None, start: datetime, end: datetime
    ) -> None:
        row = {"card": card.id, "number": card.number, "owner": owner, "visitor": visitor}
        await self._run(insert(meetings).values(**row, starts_at=start, ends_at=end))

    async def get(self, card: CardId) -> Meeting | None:
        row = (await self._run(_MEETING.where(meetings.c.card == card))).first()
        return Meeting(*row) if row else None

    async def of(self, owner: UserId, now: datetime) -> list[Meeting]:
        """Those that are yet to end, in order."""
        query = _MEETING.where(meetings.c.owner == owner, meetings.c.ends_at > now)
        return [Meeting(*row) for row in await self._run(query.order_by("starts_at"))]

    async def remove(self, card: CardId) -> None:
        await self._run(delete(meetings).where(meetings.c.card == card))

    async def with_visitor(
        self, owner: UserId, visitor: UserId, now: datetime
    ) -> list[tuple[datetime, datetime]]:
        """The start and end of each that is yet to end."""
        theirs = meetings.c.owner == owner, meetings.c.visitor == visitor, meetings.c.ends_at > now
        query = select(*meetings.c["starts_at", "ends_at"]).where(*theirs)
        return [(start, end) for start, end in await self._run(query.order_by("starts_at"))]

    async def of_visitor(self, visitor: UserId) -> list[tuple[UserId, datetime, datetime]]:
        """The owner, start and end of each."""
        query = select(*meetings.c["owner", "starts_at", "ends_at"])
        return await self._run(query.where(meetings.c.visitor == visitor).order_by("starts_at"))

    async def forget(self, owner: UserId, visitor: UserId) -> None:
        """The times stay busy."""
        theirs = update(meetings).where(meetings.c.owner == owner, meetings.c.visitor == visitor)
        await self._run(theirs.values(visitor=None))
