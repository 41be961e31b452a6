"""What each person has been told, so that they hear it once."""

from datetime import datetime
from functools import cache

from sqlalchemy import Insert, bindparam, delete, select

from bridge.core.ids import UserId
from bridge.store.queries import Queries, insert_into
from bridge.store.tables import told

_UNTIL = select(told.c.until).where(
    told.c.person == bindparam("person"), told.c.topic == bindparam("topic")
)


class Told(Queries):
    async def is_news(self, person: UserId, topic: str, now: datetime, until: datetime) -> bool:
        """True the first time, and again after `until`."""
        row = {"person": person, "topic": topic, "until": until, "now": now}
        return (await self._run(_tell(self._is_sqlite), row)).rowcount > 0

    async def until(self, person: UserId, topic: str) -> datetime | None:
        return await self._value(_UNTIL, {"person": person, "topic": topic})

    async def remember(self, person: UserId, topic: str, until: datetime) -> None:
        await self._put(told, person=person, topic=topic, until=until)

    async def forget(self, person: UserId, prefix: str) -> None:
        topics = told.c.topic.startswith(prefix, autoescape=True)
        await self._run(delete(told).where(told.c.person == person, topics))


@cache
def _tell(is_sqlite: bool) -> Insert:
    insert = insert_into(told, is_sqlite)
    return insert.on_conflict_do_update(
        index_elements=told.primary_key,
        set_={"until": insert.excluded.until},
        where=told.c.until <= bindparam("now"),
    )
