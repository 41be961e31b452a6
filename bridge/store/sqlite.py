"""Connecting to SQLite, and running transactions on it."""

import asyncio
import fcntl
import sqlite3
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import aiosqlite
from sqlalchemy import URL, Connection, StaticPool, create_engine, event
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from bridge.store.columns import SEALERS
from bridge.store.errors import StoreError
from bridge.store.executor import Executor, Parameters, Result, Statement
from bridge.store.sealing import Sealer

OLDEST_VERSION = (3, 35)
"""The first with RETURNING and DROP COLUMN."""
WAIT_SECONDS = 5
"""How long a transaction waits for another process, such as an operator's command."""
_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON")
_ROWS_PER_FETCH = 64


def refuse_if_old() -> None:
    if sqlite3.sqlite_version_info < OLDEST_VERSION:
        needed = ".".join(map(str, OLDEST_VERSION))
        raise StoreError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and dailiao needs {needed} or "
            "later. Use a newer Python or system, the container image, or PostgreSQL."
        )


class SqliteTransactions:
    """Runs transactions one at a time, on one connection.

    Statements run on the event loop, since each takes less time than the trip to a thread.
    aiosqlite's thread does what may wait: a commit's flush to disk, and another process's lock.
    """

    def __init__(
        self, sqlite: sqlite3.Connection, core: Connection, thread: aiosqlite.Connection
    ) -> None:
        self._sqlite, self._core, self._thread = sqlite, core, thread
        self._one_at_a_time = asyncio.Lock()

    @asynccontextmanager
    async def begin(self) -> AsyncIterator[Executor]:
        async with self._one_at_a_time:
            executor, changes = _SqliteExecutor(self._core), self._sqlite.total_changes
            try:
                await self._lock_file()
                yield executor
                executor.require_open()
                if self._sqlite.total_changes == changes:
                    self._sqlite.commit()
                else:
                    await self._thread.commit()
            except BaseException:
                await self._roll_back()
                raise
            finally:
                executor.end()

    async def _lock_file(self) -> None:
        try:
            self._sqlite.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:  # Another process is writing.
            self._sqlite.execute(f"PRAGMA busy_timeout={WAIT_SECONDS * 1000}")
            await self._thread.executescript("BEGIN IMMEDIATE; PRAGMA busy_timeout=0")

    async def _roll_back(self) -> None:
        """A cancelled commit goes on in the thread. The rollback queues behind it, and no further
        cancellation may hand the connection to the next transaction before both are over."""
        rollback = asyncio.create_task(self._thread.rollback())
        cancellation = None
        while not rollback.done():
            try:
                await asyncio.wait([rollback])
            except asyncio.CancelledError as error:
                cancellation = error
        self._sqlite.execute("PRAGMA busy_timeout=0")
        rollback.result()
        if cancellation:
            raise cancellation


class _SqliteExecutor(Executor):
    def __init__(self, core: Connection) -> None:
        self._core = core

    async def _execute(self, statement: Statement, values: Parameters) -> Result:
        return self._core.execute(statement, values)


@asynccontextmanager
async def sqlite_transactions(file: Path, sealer: Sealer) -> AsyncIterator[SqliteTransactions]:
    sqlite = sqlite3.connect(file, WAIT_SECONDS, isolation_level=None, check_same_thread=False)
    async with aiosqlite.Connection(lambda: sqlite, _ROWS_PER_FETCH) as thread:
        for pragma in (*_PRAGMAS, "temp_store=MEMORY", "busy_timeout=0"):
            await thread.execute_fetchall(f"PRAGMA {pragma}")
        engine = create_engine(
            "sqlite://", creator=lambda: sqlite, poolclass=StaticPool, hide_parameters=True
        )
        SEALERS[engine.dialect] = sealer
        with engine.connect() as core:
            yield SqliteTransactions(sqlite, core, thread)


def sqlite_engine(file: Path) -> AsyncEngine:
    """For work on the whole store, such as a migration."""
    return _engine(file, _PRAGMAS, "BEGIN IMMEDIATE")


def sqlite_reader(file: Path) -> AsyncEngine:
    """Each transaction sees one moment, and holds up no writer.

    Not `mode=ro`, under which SQLite creates its two side files and cannot remove them.
    """
    return _engine(file, ["query_only=ON"], "BEGIN")


def sqlite_builder(file: Path) -> AsyncEngine:
    """For a file that nobody uses until it is whole. Without a WAL, it is whole by itself."""
    return _engine(file, ["journal_mode=MEMORY", "foreign_keys=ON"], "BEGIN IMMEDIATE")


def _engine(file: Path, pragmas: Sequence[str], beginning: str) -> AsyncEngine:
    engine = create_async_engine(
        URL.create("sqlite+aiosqlite", database=str(file)),
        pool_size=1,
        max_overflow=0,
        pool_reset_on_return=None,  # A connection ends its transaction before it is returned.
        hide_parameters=True,
    )

    @event.listens_for(engine.sync_engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        connection.isolation_level = None  # The driver's own BEGIN is deferred, and skips DDL.
        cursor = connection.cursor()
        for pragma in pragmas:
            cursor.execute(f"PRAGMA {pragma}")
        cursor.close()

    event.listen(engine.sync_engine, "begin", lambda each: each.exec_driver_sql(beginning))
    return engine


@contextmanager
def sole_use_of(
    file: Path, mend: str = "Stop it, or give this one a data_dir of its own."
) -> Iterator[None]:
    """Two bridges on one file would answer everything twice. The lock dies with its process."""
    with file.with_suffix(".lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StoreError(f"Another dailiao is already running on {file}. {mend}") from None
        yield
