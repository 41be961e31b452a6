"""The running bridge's way into SQLite: most transactions make one trip to its thread, or none.

Through SQLAlchemy's own execution, a statement costs ten times what SQLite spends on it, and makes
four trips to aiosqlite's thread. Each waits for the scheduler twice while all other transactions
wait behind it. So here a statement is compiled once, and writes travel with their commit. A read
stays on the event loop: it takes less time than one trip, and under a write-ahead log it waits for
no lock.
"""

import sqlite3
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Self

import aiosqlite
from sqlalchemy import Dialect

from bridge.store.compiling import Compiled
from bridge.store.executor import NO_VALUES, Rows, Statement, Values, Write

_ROWS_PER_FETCH = 64
_STATEMENTS_KEPT = 256

Bound = tuple[str, Sequence[object]]
Outcome = tuple[list[Any], int]


class Driver(aiosqlite.Connection):
    """An `Executor` for one transaction at a time."""

    is_sqlite = True

    def __init__(self, file: Path, dialect: Dialect) -> None:
        options: dict[str, Any] = {"check_same_thread": False, "isolation_level": None}
        super().__init__(partial(sqlite3.connect, file, **options), _ROWS_PER_FETCH)
        self._thread.daemon = True
        self._compile = lru_cache(_STATEMENTS_KEPT)(partial(Compiled, dialect=dialect))
        self._put_off: list[Bound] = []
        self._has_written = False

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Self]:
        await self._undo()  # In case the last one was cancelled even while it was undoing.
        self._conn.execute("BEGIN")
        try:
            yield self
            if self._put_off or self._has_written:
                await self._in_thread(("COMMIT", ()))
                self._has_written = False
        finally:
            await self._undo()

    async def run(self, statement: Statement, values: Values = NO_VALUES) -> Rows:
        compiled = self._compile(statement, tuple(values))
        if statement.is_dml or self._put_off:
            return compiled.rows(*await self._in_thread(compiled.bind(values)))
        return compiled.rows(*_execute(self._conn, [compiled.bind(values)]))

    async def write(self, statement: Write, *rows: Values) -> None:
        self._put_off += [self._compile(statement, tuple(row)).bind(row) for row in rows]

    async def _in_thread(self, last: Bound) -> Outcome:
        statements, self._put_off, self._has_written = [*self._put_off, last], [], True
        outcome: Outcome = await self._execute(_execute, self._conn, statements)  # type: ignore[no-untyped-call]
        return outcome

    async def _undo(self) -> None:
        """Whatever is uncommitted: even a commit that fails can leave its writes pending."""
        self._put_off.clear()
        if self._has_written:
            await self.rollback()  # It waits behind whatever a cancelled task left in the thread.
            self._has_written = False
        else:
            self._conn.rollback()


def _execute(sqlite: sqlite3.Connection, statements: Sequence[Bound]) -> Outcome:
    for sql, values in statements:
        cursor = sqlite.execute(sql, values)
        found = cursor.fetchall()
    return found, cursor.rowcount
