"""The running bridge's way into SQLite: few trips to its thread, and few flushes to disk.

    transaction ─► transaction ─► transaction ─► commit ─► all three return
    └────────────── one batch: SQLite's own transaction ───────┘

Transactions run one at a time. The first that writes puts a commit at the end of the line, so all
that are waiting already share its flush. None returns before that, not even one that only reads,
since it may have read what the others wrote. One that raises is undone alone, but an error of
SQLite's fails its whole batch.

A write is put off until something needs it, and then runs in aiosqlite's thread. A read stays on
the event loop: it takes less time than the trip, and under a write-ahead log it waits for no lock.
"""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import aiosqlite
from sqlalchemy import Dialect

from bridge.store.compiling import Compiled
from bridge.store.executor import NO_VALUES, Executor, Rows, Statement, Values, Write

_ROWS_PER_FETCH = 64
_STATEMENTS_KEPT = 256

Bound = tuple[str, Sequence[object]]
Outcome = tuple[list[Any], int]
Compile = Callable[[Statement, tuple[str, ...]], Compiled]


class Driver(aiosqlite.Connection):
    def __init__(self, file: Path, dialect: Dialect) -> None:
        options: dict[str, Any] = {"check_same_thread": False, "isolation_level": None}
        super().__init__(partial(sqlite3.connect, file, **options), _ROWS_PER_FETCH)
        self._thread.daemon = True
        self._compile = lru_cache(_STATEMENTS_KEPT)(partial(Compiled, dialect=dialect))
        self._turnstile = asyncio.Lock()
        self._batch: _Batch | None = None
        self._commits: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Executor]:
        async with self._turnstile:
            if self._batch is None or self._batch.failure:
                self._batch = _Batch(self._conn, self._execute)
            batch, had_writes = self._batch, self._batch.has_writes
            member = _Member(batch, self._compile)
            try:
                yield member
                member.keep()
            finally:
                member.end()
                if not batch.has_writes:
                    self._batch = None
                    self._conn.rollback()
                elif not had_writes:  # A task of its own, which no member's cancellation stops.
                    self._commits.add(commit := asyncio.create_task(self._commit(batch)))
                    commit.add_done_callback(self._commits.discard)
        if batch.has_writes:
            await batch.is_over.wait()
        if batch.failure:
            raise batch.failure

    async def close(self) -> None:
        try:
            await asyncio.gather(*self._commits)
        finally:
            await super().close()

    async def _commit(self, batch: "_Batch") -> None:
        async with self._turnstile:
            if self._batch is batch:
                self._batch = None
            batch.put_off.append(("COMMIT", ()))
            with suppress(Exception):  # The members raise it.
                await batch.flush()
        batch.is_over.set()


class _Batch:
    def __init__(self, sqlite: sqlite3.Connection, in_thread: Callable[..., Any]) -> None:
        self._sqlite, self._in_thread = sqlite, in_thread
        self.put_off: list[Bound] = []
        self.has_writes = False
        self.failure: Exception | None = None
        self.is_over = asyncio.Event()
        sqlite.execute("BEGIN")

    async def flush(self) -> Outcome:
        """Run all that was put off. The outcome is the last statement's."""
        statements, self.put_off = self.put_off, []
        outcome: Outcome = await self._in_thread(self.execute, statements)
        return outcome

    def execute(self, statements: Sequence[Bound]) -> Outcome:
        """A failure is recorded here, since whoever asked may have been cancelled meanwhile."""
        if self.failure:
            raise self.failure
        try:
            for sql, values in statements:
                cursor = self._sqlite.execute(sql, values)
                found = cursor.fetchall()
        except Exception as error:
            with suppress(sqlite3.Error):
                self._sqlite.rollback()
            self.failure = error
            raise
        return found, cursor.rowcount


class _Member:
    """One transaction's part of a batch."""

    is_sqlite = True

    def __init__(self, batch: _Batch, compile: Compile) -> None:
        self._batch, self._compile = batch, compile
        self._writes: list[Bound] = []
        self._has_savepoint = False

    async def run(self, statement: Statement, values: Values = NO_VALUES) -> Rows:
        batch, compiled = self._batch, self._compile(statement, tuple(values))
        bound = compiled.bind(values)
        if not (statement.is_dml or self._writes or batch.put_off):
            return compiled.rows(*batch.execute([bound]))
        if not self._has_savepoint:
            batch.put_off.append(("SAVEPOINT member", ()))
            batch.has_writes = self._has_savepoint = True
        batch.put_off += [*self._writes, bound]
        self._writes.clear()
        return compiled.rows(*await batch.flush())

    async def write(self, statement: Write, *rows: Values) -> None:
        self._writes += [self._compile(statement, tuple(row)).bind(row) for row in rows]

    def keep(self) -> None:
        if self._has_savepoint:
            self._writes.append(("RELEASE member", ()))
            self._has_savepoint = False
        self._batch.put_off += self._writes
        self._batch.has_writes |= bool(self._writes)

    def end(self) -> None:
        """Undo what was not kept. It also makes the next member wait for a trip left unfinished."""
        if self._has_savepoint:
            self._batch.put_off += [("ROLLBACK TO member", ()), ("RELEASE member", ())]
