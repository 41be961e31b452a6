"""The times in which a visitor wanted no AI in their chats with an owner."""

from datetime import datetime

from sqlalchemy import ColumnElement, exists, select, update

from bridge.core.ids import UserId
from bridge.store.queries import Queries
from bridge.store.tables import inbox, opt_outs, rooms

MOST_OPT_OUTS = 50
"""For one owner and visitor. Any more reopen the last, which then covers the time between."""
_STANDS = opt_outs.c.until.is_(None)


def _covers(moment: datetime | ColumnElement[datetime]) -> ColumnElement[bool]:
    return (opt_outs.c.since <= moment) & (_STANDS | (opt_outs.c.until > moment))


def _between(
    owner: UserId | ColumnElement[str], visitor: UserId | ColumnElement[str]
) -> ColumnElement[bool]:
    return (opt_outs.c.owner == owner) & (opt_outs.c.visitor == visitor)


IS_OPTED_OUT = exists().where(_between(rooms.c.person, rooms.c.visitor), _STANDS)
"""Of a row of `rooms`."""
WAS_OPTED_OUT = exists().where(_between(rooms.c.person, inbox.c.sender), _covers(inbox.c.sent_at))
"""Of a row of `inbox`, joined with its room."""


class OptOuts(Queries):
    async def begin(self, owner: UserId, visitor: UserId, moment: datetime) -> bool:
        """False if one stands already, or covers that moment."""
        theirs = _between(owner, visitor)
        rows = await self._run(select(opt_outs).where(theirs).order_by(opt_outs.c.since))
        if (rows and rows[-1].until is None) or await self.covers(owner, visitor, moment):
            return False
        if len(rows) >= MOST_OPT_OUTS or (rows and moment <= rows[-1].since):
            last = update(opt_outs).where(theirs, opt_outs.c.since == rows[-1].since)
            await self._run(last.values(since=min(moment, rows[-1].since), until=None))
            return True
        return await self._add_if_new(opt_outs, owner=owner, visitor=visitor, since=moment)

    async def end(self, owner: UserId, visitor: UserId, moment: datetime) -> bool:
        """False if none stood at that moment."""
        standing = update(opt_outs).where(_between(owner, visitor), _STANDS, _covers(moment))
        return (await self._run(standing.values(until=moment))).rowcount > 0

    async def covers(self, owner: UserId, visitor: UserId, moment: datetime) -> bool:
        found = exists().where(_between(owner, visitor), _covers(moment))
        return bool(await self._value(select(found)))

    async def visitors_of(self, owner: UserId) -> list[UserId]:
        """Those whose `!stop` stands."""
        query = select(opt_outs.c.visitor).where(opt_outs.c.owner == owner, _STANDS)
        return (await self._run(query.order_by(opt_outs.c.visitor))).scalars()

    async def of_visitor(self, visitor: UserId) -> list[tuple[UserId, datetime, datetime | None]]:
        """The owner, start and end of each."""
        query = select(*opt_outs.c["owner", "since", "until"]).where(opt_outs.c.visitor == visitor)
        return await self._run(query.order_by(opt_outs.c.since))
