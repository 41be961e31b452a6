"""What the topics' queries share.

The statements of an ordinary turn are constants, since building one costs more than running it.
"""

from collections.abc import Callable
from functools import cache

from sqlalchemy import Insert, Table
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection

from bridge.core.work import Work


class Queries:
    def __init__(self, connection: AsyncConnection, wake: Callable[[Work], None]) -> None:
        self._run = connection.execute
        self._is_sqlite = connection.dialect.name == "sqlite"
        self._wake = wake

    def _insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        return _insert(table, self._is_sqlite)

    async def _put(self, table: Table, **row: object) -> None:
        """Insert the row, or overwrite these columns of the one with its key."""
        insert = self._insert(table).values(row)
        await self._run(insert.on_conflict_do_update(index_elements=table.primary_key, set_=row))

    async def _add_if_new(self, table: Table, **row: object) -> bool:
        result = await self._run(_insert_if_new(table, self._is_sqlite), row)
        return result.rowcount > 0


def _insert(table: Table, is_sqlite: bool) -> sqlite.Insert | postgresql.Insert:
    """Both databases spell ON CONFLICT alike, but SQLAlchemy has a class for each."""
    return sqlite.insert(table) if is_sqlite else postgresql.insert(table)


@cache
def _insert_if_new(table: Table, is_sqlite: bool) -> Insert:
    return _insert(table, is_sqlite).on_conflict_do_nothing()
