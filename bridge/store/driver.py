"""The running bridge's way into SQLite, with few flushes to disk.

    transaction ─► transaction ─► transaction ─► commit ─► all three return
    └────────────── one batch: SQLite's own transaction ───────┘

Transactions run one at a time. The first that writes puts a commit at the end of the line, so all
that are waiting already share its flush. None returns before that, not even one that only reads,
since it may have read what the others wrote. One that raises is undone alone, but an error of
SQLite's fails its whole batch.
"""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import aiosqlite
from sqlalchemy import Dialect

from bridge.store.batches import Batch, Member
from bridge.store.compiling import Compiled
from bridge.store.executor import Executor

_ROWS_PER_FETCH = 64
_STATEMENTS_KEPT = 256


class Driver(aiosqlite.Connection):
    def __init__(self, file: Path, dialect: Dialect) -> None:
        options: dict[str, Any] = {"check_same_thread": False, "isolation_level": None}
        super().__init__(partial(sqlite3.connect, file, **options), _ROWS_PER_FETCH)
        self._thread.daemon = True
        self._compile = lru_cache(_STATEMENTS_KEPT)(partial(Compiled, dialect=dialect))
        self._turnstile = asyncio.Lock()
        self._batch: Batch | None = None
        self._commits: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Executor]:
        mistake = None
        async with self._turnstile:
            batch = await self._open_batch()
            member, had_writes, is_kept = Member(batch, self._compile), batch.has_writes, False
            try:
                yield member
                is_kept = True
            except Exception as error:  # It too may rest on what the others wrote.
                mistake = error
            finally:
                member.end(is_kept=is_kept)
                if not batch.has_writes:
                    self._batch = None
                    self._conn.rollback()
                elif member.is_last:
                    batch.is_closed = True
                    self._start(batch.commit())
                elif not had_writes:
                    self._start(self._commit_in_turn(batch))
        if batch.has_writes:
            await batch.is_over.wait()
        member.raise_if_failed()
        if mistake:
            raise mistake

    async def close(self) -> None:
        try:
            await asyncio.gather(*self._commits)
        finally:
            await super().close()

    async def _open_batch(self) -> Batch:
        if self._batch and self._batch.is_closed:
            await self._batch.is_over.wait()
        if self._batch is None or self._batch.is_closed or self._batch.failure:
            self._batch = Batch(self._conn, self._execute)
        return self._batch

    async def _commit_in_turn(self, batch: Batch) -> None:
        async with self._turnstile:
            if not batch.is_closed:
                batch.is_closed = True
                await batch.commit()

    def _start(self, commit: Coroutine[Any, Any, None]) -> None:
        """A task of its own, which no member's cancellation stops."""
        self._commits.add(task := asyncio.create_task(commit))
        task.add_done_callback(self._commits.discard)
