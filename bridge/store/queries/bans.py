"""The people whom the operator has banned. An id matches in any letter case."""

from datetime import datetime

from sqlalchemy import bindparam, delete, select

from bridge.core.ids import UserId
from bridge.store.queries import Queries
from bridge.store.tables import bans

_SINCE = select(bans.c.since).where(bans.c.person == bindparam("person"))


class Bans(Queries):
    async def has(self, person: UserId) -> bool:
        return await self._value(_SINCE, {"person": person.lower()}) is not None

    async def all(self) -> dict[UserId, datetime]:
        """In lower case, each with the time of their ban."""
        return dict(await self._run(select(bans)))

    async def add(self, person: UserId, now: datetime) -> bool:
        """False if they are banned already."""
        return await self._add_if_new(bans, person=person.lower(), since=now)

    async def remove(self, person: UserId) -> None:
        await self._run(delete(bans).where(bans.c.person == person.lower()))
