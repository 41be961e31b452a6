"""What each person has been told, so that they hear it once."""

from datetime import datetime

from sqlalchemy import delete

from bridge.core.ids import UserId
from bridge.store.queries import Queries
from bridge.store.tables import told


class Told(Queries):
    async def is_news(self, person: UserId, topic: str, now: datetime, until: datetime) -> bool:
        """True the first time, and again after `until`."""
        insert = self._insert(told).values(person=person, topic=topic, until=until)
        result = await self._run(
            insert.on_conflict_do_update(
                index_elements=told.primary_key, set_={"until": until}, where=told.c.until <= now
            )
        )
        return result.rowcount > 0

    async def forget(self, person: UserId, prefix: str) -> None:
        topics = told.c.topic.startswith(prefix, autoescape=True)
        await self._run(delete(told).where(told.c.person == person, topics))
