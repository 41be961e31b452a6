"""What the topics' queries share."""

from collections.abc import Callable

from sqlalchemy import Table
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection

from bridge.core.work import Work


class Queries:
    def __init__(self, connection: AsyncConnection, wake: Callable[[Work], None]) -> None:
        self._run = connection.execute
        self._is_sqlite = connection.dialect.name == "sqlite"
        self._wake = wake

    def _insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """Both databases spell ON CONFLICT alike, but SQLAlchemy has a class for each."""
        return sqlite.insert(table) if self._is_sqlite else postgresql.insert(table)

    async def _put(self, table: Table, **row: object) -> None:
        """Insert the row, or overwrite these columns of the one with its key."""
        insert = self._insert(table).values(row)
        await self._run(insert.on_conflict_do_update(index_elements=table.primary_key, set_=row))

    async def _add_if_new(self, table: Table, **row: object) -> bool:
        result = await self._run(self._insert(table).on_conflict_do_nothing(), row)
        return result.rowcount > 0
