"""Running transactions on PostgreSQL, side by side and in few round trips.

    plain reads ─► BEGIN + fence + first locks ─► statements ─► NOTIFYs + COMMIT

Each step but the statements is one round trip. BEGIN waits for the first lock or write: under READ
COMMITTED, a plain read sees the same outside a transaction as inside one.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from sqlalchemy import QueuePool
from sqlalchemy.exc import DBAPIError, StatementError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

from bridge.store.errors import Fenced
from bridge.store.executor import Executor, Parameters, Result, Statement

ANSWER_SECONDS = 10
"""The limit for one statement. It outlasts the wait for a frozen replica's locks."""
_DIVISION_BY_ZERO = "22012"


def literal(text: str) -> str:
    """For statements that share a round trip, since those can take no parameters."""
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


class Pool:
    def __init__(self, engine: AsyncEngine) -> None:
        assert isinstance(engine.pool, QueuePool)
        self._engine = engine.execution_options(isolation_level="AUTOCOMMIT")
        size = engine.pool.size() - 1  # A replica keeps one connection for its lease.
        self._free = asyncio.Semaphore(size)

    @asynccontextmanager
    async def begin(self, replica: str | None = None) -> AsyncIterator["PostgresExecutor"]:
        """With a replica's id, it can commit only while that replica's row exists."""
        async with self._free, self._engine.connect() as connection:
            driver = (await connection.get_raw_connection()).driver_connection
            executor = PostgresExecutor(connection, driver, replica)
            try:
                yield executor
                await executor.commit()
            except BaseException:
                await executor.roll_back()
                raise
            finally:
                executor.end()


class PostgresExecutor(Executor):
    is_sqlite = False

    def __init__(self, connection: AsyncConnection, driver: Any, replica: str | None) -> None:
        self.with_commit: list[str] = []
        self._connection, self._driver, self._replica = connection, driver, replica
        self._has_begun = False

    async def lock(self, *statements: str) -> None:
        if not self._has_begun:
            self._has_begun = True
            statements = (*self._beginning(), *statements)
        await self._send(*statements)

    async def commit(self) -> None:
        await self._send(*self.with_commit, *(["COMMIT"] if self._has_begun else []))

    async def roll_back(self) -> None:
        """SQLAlchemy sends it, so that a dead connection makes it replace the whole pool."""
        if self._connection.invalidated or not (self._has_begun or self._driver.is_closed()):
            return
        try:
            with ending_if_silent(self._driver, ANSWER_SECONDS):
                await self._connection.exec_driver_sql("ROLLBACK")
        # Not only the driver's errors: a cancellation may have left the connection half closed.
        except StatementError:  # The next transaction must not inherit what this one has written.
            self._driver.terminate()
            await self._connection.invalidate()

    async def _execute(self, statement: Statement, values: Parameters) -> Result:
        if statement.is_dml:
            await self.lock()
        with ending_if_silent(self._driver, ANSWER_SECONDS):
            return await self._connection.execute(statement, values)

    def _beginning(self) -> Iterator[str]:
        yield "BEGIN ISOLATION LEVEL READ COMMITTED"
        # The server gives up too, or else an abandoned statement would keep its locks.
        yield f"SET LOCAL statement_timeout = {ANSWER_SECONDS * 1000}"
        if self._replica:
            yield f"SET LOCAL application_name = {literal(self._replica)}"  # See `_END_FROZEN`.
            # The fence. Only an error stops the statements behind it, so it divides by its count.
            own = f"SELECT FROM replicas WHERE id = {literal(self._replica)} FOR KEY SHARE"
            yield f"SELECT 1 / count(*) FROM ({own}) AS own"

    async def _send(self, *statements: str) -> None:
        self.require_open()
        if not statements:
            return
        try:
            with ending_if_silent(self._driver, ANSWER_SECONDS):
                await self._driver.execute(";".join(statements))
        except Exception as error:
            self.end()
            if getattr(error, "sqlstate", None) == _DIVISION_BY_ZERO:
                raise Fenced("the lease has expired") from None
            raise DBAPIError(None, None, error) from None


@contextmanager
def ending_if_silent(driver: Any, seconds: float) -> Iterator[None]:
    """Cancelling a statement would wait for the server's answer, so this drops the connection."""
    timer = asyncio.get_running_loop().call_later(seconds, driver.terminate)
    try:
        yield
    finally:
        timer.cancel()
