"""Connecting to SQLite or PostgreSQL."""

import asyncio
import fcntl
import sqlite3
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Dialect, event
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from bridge.store.columns import SEALERS
from bridge.store.driver import Driver
from bridge.store.errors import StoreError
from bridge.store.sealing import Sealer, number_after

OUTAGES = (DBAPIError, sqlite3.Error, PoolTimeout, OSError)
"""What a database that is down, busy or full raises. A time-out is an OSError too."""

_POSTGRES_SETTINGS = {
    "application_name": "dailiao",
    # A replica that freezes within a transaction must not keep its locks past its lease.
    "idle_in_transaction_session_timeout": "5s",
}
_IN_USE_LOCK = int.from_bytes(b"dailiao!")
_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON")
_DRIVER_PRAGMAS = (*_PRAGMAS, "temp_store=MEMORY")  # A savepoint then needs no temporary file.


def sqlite_engine(file: Path, *, is_guest: bool = False) -> AsyncEngine:
    """The bridge locks the file only to write, and tries again if a guest has written meanwhile.
    A guest, which is an operator's command, locks it from the start and so never has to."""
    return _sqlite_engine(file, _PRAGMAS, "BEGIN IMMEDIATE" if is_guest else "BEGIN")


@asynccontextmanager
async def sqlite_driver(file: Path, dialect: Dialect) -> AsyncIterator[Driver]:
    async with Driver(file, dialect) as driver:
        assert isinstance(driver, Driver)
        await driver.executescript("".join(f"PRAGMA {pragma};" for pragma in _DRIVER_PRAGMAS))
        yield driver


def sqlite_reader(file: Path) -> AsyncEngine:
    """Each transaction sees one moment, and holds up no writer.

    Not `mode=ro`, under which SQLite creates its two side files and cannot remove them.
    """
    return _sqlite_engine(file, ["query_only=ON"], "BEGIN")


def sqlite_builder(file: Path) -> AsyncEngine:
    """For a file that nobody uses until it is whole. Without a WAL, it is whole by itself."""
    return _sqlite_engine(file, ["journal_mode=MEMORY", "foreign_keys=ON"], "BEGIN IMMEDIATE")


def _sqlite_engine(file: Path, pragmas: Sequence[str], beginning: str) -> AsyncEngine:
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


def postgres_engine(
    url: str, *, alone: bool = False, settings: Mapping[str, str] | None = None
) -> AsyncEngine:
    """Every connection shares one lock for as long as it lives, unless it needs to be `alone`."""
    try:
        import asyncpg
    except ModuleNotFoundError:
        raise StoreError(
            "PostgreSQL needs the `postgres` extra: install dailiao[postgres]."
        ) from None
    server_settings = {**_POSTGRES_SETTINGS, **(settings or {})}

    async def connect() -> Any:
        """asyncpg is given the address whole, since it knows libpq's options, such as `sslmode`."""
        try:
            connection = await asyncpg.connect(url, timeout=5, server_settings=server_settings)
            try:
                async with asyncio.timeout(5):
                    await (_shut_out_others if alone else _join_others)(connection)
                    await _refuse_if_rekeyed(connection, SEALERS.get(engine.dialect))
            except BaseException:
                connection.terminate()
                raise
            return connection
        except (
            asyncpg.InvalidAuthorizationSpecificationError,
            asyncpg.InvalidCatalogNameError,
            asyncpg.InsufficientPrivilegeError,
        ) as error:
            raise StoreError(f"PostgreSQL refuses what `database` names: {error}.") from None
        except ValueError:  # Its words would quote a part of the address, perhaps the password.
            raise StoreError(
                "`database` is malformed. Write it like postgresql://user:password@host:5432/name, "
                "with signs such as @ : / # in the password percent-encoded."
            ) from None
        except (asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            raise ConnectionError(type(error).__name__) from None  # Starting up, say, or full.

    engine = create_async_engine(
        "postgresql+asyncpg://", async_creator=connect, hide_parameters=True
    )
    return engine


async def _join_others(connection: Any) -> None:
    if not await connection.fetchval("SELECT pg_try_advisory_lock_shared($1)", _IN_USE_LOCK):
        raise ConnectionError("`dailiao rotate-key` or `dailiao copy-database` is at work on it")


async def _shut_out_others(connection: Any) -> None:
    # It waits a moment, since a connection that has just closed may not have let go yet.
    try:
        await connection.execute("SELECT pg_advisory_lock($1)", _IN_USE_LOCK, timeout=1)
    except TimeoutError:
        raise StoreError(
            "A dailiao is running on this PostgreSQL database. Stop every replica first."
        ) from None


async def _refuse_if_rekeyed(connection: Any, sealer: Sealer | None) -> None:
    """A bridge that was cut off during a rotation must not come back and seal with the old key."""
    if sealer is None:
        return
    numbers = {row["number"] for row in await connection.fetch("SELECT number FROM keys")}
    if sealer.newest not in numbers or number_after(sealer.newest) in numbers:
        raise StoreError("The store's key has been rotated. Start again with the new secret_key.")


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
