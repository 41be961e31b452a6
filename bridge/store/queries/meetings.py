"""The meetings that owners have confirmed."""

from datetime import datetime

from sqlalchemy import select, update

from bridge.core.ids import UserId
from bridge.store.queries import Queries
from bridge.store.tables import meetings


class Meetings(Queries):
    async def with_visitor(
        self, owner: UserId, visitor: UserId, now: datetime
    ) -> list[tuple[datetime, datetime]]:
        """The start and end of each that is yet to end."""
        theirs = meetings.c.owner == owner, meetings.c.visitor == visitor, meetings.c.ends_at > now
        query = select(*meetings.c["starts_at", "ends_at"]).where(*theirs)
        return [(start, end) for start, end in await self._run(query.order_by("starts_at"))]

    async def forget(self, owner: UserId, visitor: UserId) -> None:
        """The times stay busy."""
        theirs = update(meetings).where(meetings.c.owner == owner, meetings.c.visitor == visitor)
        await self._run(theirs.values(visitor=None))
