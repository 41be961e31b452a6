"""aiosqlite, with few trips to its thread: one for each write, and none for a read.

SQLAlchemy makes four for each statement: to open a cursor, execute, fetch and close. Each waits for
the scheduler twice while all other transactions wait behind it, which made them most of a turn's
cost. A read takes less time than one trip, and under a write-ahead log it waits for no lock.
"""

import sqlite3
from collections.abc import Callable, Sequence
from typing import Any, Self

import aiosqlite

_ROWS_PER_FETCH = 64


class Connection(aiosqlite.Connection):
    def __init__(self, connect: Callable[[], sqlite3.Connection]) -> None:
        super().__init__(connect, _ROWS_PER_FETCH)
        self._thread.daemon = True
        self._has_written = False

    def cursor(self) -> Any:
        return _Cursor(self)

    async def run(self, sql: str, work: Callable[[sqlite3.Connection], None]) -> None:
        if not (self._conn.in_transaction or sql.startswith("PRAGMA")):
            self._conn.execute("BEGIN")
        if sql.startswith("SELECT"):
            work(self._conn)
        else:
            self._has_written = True
            await self._execute(work, self._conn)  # type: ignore[no-untyped-call]

    async def commit(self) -> None:
        if self._has_written:
            await self._execute(_commit, self._conn)  # type: ignore[no-untyped-call]
            self._has_written = False
        else:
            self._conn.commit()


def _commit(sqlite: sqlite3.Connection) -> None:
    """A commit that fails can leave its writes pending, for the next transaction to inherit."""
    try:
        sqlite.commit()
    except sqlite3.Error:
        sqlite.rollback()
        raise


class _Cursor:
    """It has all of its rows as soon as it has executed."""

    description: Any = None
    lastrowid: int | None = None
    rowcount = -1

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._rows: list[Any] = []

    async def __aenter__(self) -> Self:
        return self

    async def execute(self, sql: str, values: Sequence[Any] = ()) -> None:
        await self._connection.run(sql, lambda sqlite: self._take(sqlite.execute(sql, values)))

    async def executemany(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        await self._connection.run(sql, lambda sqlite: self._take(sqlite.executemany(sql, rows)))

    async def fetchall(self) -> list[Any]:
        return self._rows

    async def close(self) -> None:
        pass

    def _take(self, cursor: sqlite3.Cursor) -> None:
        self._rows, self.description = cursor.fetchall(), cursor.description
        self.rowcount, self.lastrowid = cursor.rowcount, cursor.lastrowid
