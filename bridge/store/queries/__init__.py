"""What the topics' queries share.

The statements of an ordinary turn are constants, since building and compiling one costs far more
than running it.
"""

from collections.abc import Callable
from dataclasses import fields
from functools import cache
from typing import Any

from sqlalchemy import Column, Insert, Table
from sqlalchemy.dialects import postgresql, sqlite

from bridge.core.lanes import Lane
from bridge.store.executor import NO_VALUES, Executor, Statement, Values


class Queries:
    def __init__(self, executor: Executor, wake: Callable[[Lane], None]) -> None:
        self._executor = executor
        self._run, self._write = executor.run, executor.write
        self._is_sqlite = executor.is_sqlite
        self._wake = wake

    async def _value(self, query: Statement, values: Values = NO_VALUES) -> Any | None:
        """The first column of the first row, if there is a row."""
        return (await self._run(query, values)).scalar()

    async def _put(self, table: Table, **row: object) -> None:
        """Insert the row, or overwrite these columns of the one with its key."""
        await self._write(_upsert(table, tuple(row), self._is_sqlite), row)

    async def _add_if_new(self, table: Table, **row: object) -> bool:
        result = await self._run(_insert_if_new(table, self._is_sqlite), row)
        return result.rowcount > 0


def columns_for(kind: type, table: Table) -> list[Column[Any]]:
    """The table's columns for a dataclass's fields, in their order."""
    return [table.c[field.name] for field in fields(kind)]


def insert_into(table: Table, is_sqlite: bool) -> sqlite.Insert | postgresql.Insert:
    """Both databases spell ON CONFLICT alike, but SQLAlchemy has a class for each."""
    return sqlite.insert(table) if is_sqlite else postgresql.insert(table)


@cache
def _insert_if_new(table: Table, is_sqlite: bool) -> Insert:
    return insert_into(table, is_sqlite).on_conflict_do_nothing()


@cache
def _upsert(table: Table, columns: tuple[str, ...], is_sqlite: bool) -> Insert:
    insert = insert_into(table, is_sqlite)
    changes = {name: insert.excluded[name] for name in columns}
    return insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes)
