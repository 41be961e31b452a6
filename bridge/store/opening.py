"""Opening the store. All that can refuse it is checked before anything is changed."""

import asyncio
import os
import sqlite3
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from sqlalchemy import Connection, func, inspect, select
from sqlalchemy.exc import DBAPIError, ProgrammingError

from bridge.store import damage, disk, keyring, markers, schema
from bridge.store.columns import SEALERS
from bridge.store.database import Database
from bridge.store.errors import StoreError, StoreUnavailable
from bridge.store.places import Location, SecretKey
from bridge.store.pool import Pool
from bridge.store.postgres import postgres_engine
from bridge.store.sealing import Sealer, new_data_key
from bridge.store.sqlite import (
    SqliteTransactions,
    refuse_if_old,
    sole_use_of,
    sqlite_builder,
    sqlite_engine,
    sqlite_transactions,
)

_PASSING = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_BUSY")
_MIGRATION_LOCK = int.from_bytes(b"dailiao")


@asynccontextmanager
async def open_database(location: Location, key: SecretKey) -> AsyncIterator[Database]:
    """Check and migrate the store, or create it if there has never been one."""
    file, url, is_short = location.file, location.url, False
    async with AsyncExitStack() as stack:
        try:
            markers.refuse_if_elsewhere(location)
            if url:
                engine = await postgres_engine(url)
            else:
                refuse_if_old()
                if not await asyncio.to_thread(os.path.lexists, file):
                    await _create_file(location, key)
                stack.enter_context(sole_use_of(file))
                is_short = damage.refuse_if_cut(location)
                engine = sqlite_engine(file)
            stack.push_async_callback(engine.dispose)
            async with engine.begin() as connection:
                if is_short:
                    await connection.run_sync(damage.refuse_if_unsound, location)
                sealer = await connection.run_sync(_prepare, location, key)
            transactions: SqliteTransactions | Pool
            if url:
                transactions = Pool(engine)
            else:
                await engine.dispose()  # Its connection has done its work.
                transactions = await stack.enter_async_context(sqlite_transactions(file, sealer))
        except (OSError, DBAPIError, sqlite3.Error) as error:
            raise _explained(error, location) from None
        markers.record(location)
        SEALERS[engine.dialect] = sealer
        yield Database(engine, transactions)


def require_first_start(location: Location, key: SecretKey) -> None:
    """Raises unless a new store may be created there."""
    markers.refuse_if_lost(location)
    key.require_fit_for_new(location)


async def _create_file(location: Location, key: SecretKey) -> None:
    """It appears whole, so a file without tables is never one that a first start left."""
    require_first_start(location, key)
    file = location.file
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The store's own lock would pass for the trace of a store, if this start is killed.
    lock = file.with_suffix(".new.lock")
    with sole_use_of(lock):
        if not file.exists():
            with disk.atomic_write(file) as temporary:
                engine = sqlite_builder(temporary)
                try:
                    async with engine.begin() as connection:
                        await connection.run_sync(_create, key)
                finally:
                    await engine.dispose()
        lock.unlink(missing_ok=True)


def _create(connection: Connection, key: SecretKey) -> None:
    key.generate_if_missing()
    schema.migrate(connection)
    keyring.wrap(connection, key.read(), {1: new_data_key()})


def _prepare(connection: Connection, location: Location, key: SecretKey) -> Sealer:
    if location.url:  # Of replicas that start together, one migrates.
        connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '60s'")
    schema.refuse_if_newer(connection)
    if schema.revision(connection) is None:
        if not location.url:
            raise damage.Damaged(location, damage.NO_TABLES)
        require_first_start(location, key)
        _create(connection, key)
    sealer = Sealer(keyring.unwrap(connection, key.read()))
    if schema.revision(connection) != schema.latest():
        if location.url and inspect(connection).has_table("replicas"):
            _fence_every_replica(connection)
        schema.migrate(connection, sealer=sealer)
    return sealer


def _fence_every_replica(connection: Connection) -> None:
    """Waits for their open transactions. Without its row, a replica can commit no other."""
    connection.exec_driver_sql("LOCK TABLE replicas")
    connection.exec_driver_sql("DELETE FROM replicas")


def _explained(error: Exception, location: Location) -> Exception:
    cause = error.orig if isinstance(error, DBAPIError) else error
    if damage.is_damage(cause):
        return damage.Damaged(location, str(cause))
    if location.url and not isinstance(error, ProgrammingError | PermissionError):
        return StoreUnavailable(f"PostgreSQL cannot be reached: {cause}")
    if getattr(cause, "sqlite_errorname", "").startswith(_PASSING):
        return StoreUnavailable(f"The store in {location} cannot be written: {cause}")
    return StoreError(f"Cannot open the store in {location}: {cause}")
