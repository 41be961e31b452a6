"""Connecting to SQLite or PostgreSQL."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, event
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from bridge.store.errors import StoreError

OUTAGES = (DBAPIError, PoolTimeout, OSError)
"""What a database that is down, busy or full raises. A time-out is an OSError too."""

_POSTGRES_SETTINGS = {
    "application_name": "dailiao",
    # A replica that freezes within a transaction must not keep its locks past its lease.
    "idle_in_transaction_session_timeout": "5s",
}
_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON")


def sqlite_engine(file: Path) -> AsyncEngine:
    if not file.exists():
        file.touch(mode=0o600)
    engine = create_async_engine(
        URL.create("sqlite+aiosqlite", database=str(file)),
        pool_size=1,
        max_overflow=0,
        hide_parameters=True,
    )

    @event.listens_for(engine.sync_engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        connection.isolation_level = None  # The driver's own BEGIN is deferred, and skips DDL.
        cursor = connection.cursor()
        for pragma in _PRAGMAS:
            cursor.execute(f"PRAGMA {pragma}")
        cursor.close()

    @event.listens_for(engine.sync_engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    return engine


def postgres_engine(url: str) -> AsyncEngine:
    try:
        import asyncpg
    except ModuleNotFoundError:
        raise StoreError(
            "PostgreSQL needs the `postgres` extra: install dailiao[postgres]."
        ) from None

    async def connect() -> Any:
        """asyncpg is given the address whole, since it knows libpq's options, such as `sslmode`."""
        try:
            return await asyncpg.connect(url, timeout=5, server_settings=_POSTGRES_SETTINGS)
        except (
            asyncpg.InvalidAuthorizationSpecificationError,
            asyncpg.InvalidCatalogNameError,
        ) as error:
            raise StoreError(f"PostgreSQL refuses what `database` names: {error}.") from None
        except (asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            raise ConnectionError(type(error).__name__) from None  # Starting up, say, or full.

    return create_async_engine("postgresql+asyncpg://", async_creator=connect, hide_parameters=True)


@contextmanager
def sole_use_of(file: Path) -> Iterator[None]:
    """Two bridges on one file would answer everything twice. The lock dies with its process."""
    with file.with_suffix(".lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StoreError(
                f"Another dailiao is already running on {file}. "
                "Stop it, or give this one a data_dir of its own."
            ) from None
        yield
