"""Opening the store. All that can refuse it is checked before anything is changed."""

import asyncio
import os
import sqlite3
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from sqlalchemy import Connection, func, inspect, select
from sqlalchemy.exc import DBAPIError, ProgrammingError

from bridge.store import keyring, schema
from bridge.store.columns import SEALERS
from bridge.store.database import Database
from bridge.store.engines import postgres_engine, sole_use_of, sqlite_driver, sqlite_engine
from bridge.store.errors import StoreError, StoreUnavailable
from bridge.store.sealing import Sealer, new_data_key, new_secret_key
from bridge.store.tables import keys

DATABASE_FILE = "dailiao.db"
KEY_FILE = "secret_key"
_PASSING = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_BUSY")
_MIGRATION_LOCK = int.from_bytes(b"dailiao")


@asynccontextmanager
async def open_database(
    data_dir: Path, *, url: str | None = None, secret_key: str | None = None
) -> AsyncIterator[Database]:
    """Open, check and migrate the PostgreSQL database at `url`, or else the SQLite file."""
    async with AsyncExitStack() as stack:
        try:
            await asyncio.to_thread(data_dir.mkdir, mode=0o700, parents=True, exist_ok=True)
            if url:
                engine = postgres_engine(url)
            else:
                stack.enter_context(sole_use_of(data_dir / DATABASE_FILE))
                engine = sqlite_engine(data_dir / DATABASE_FILE)
            stack.push_async_callback(engine.dispose)
            async with engine.begin() as connection:
                sealer = await connection.run_sync(_prepare, secret_key, data_dir / KEY_FILE)
            driver = None
            if not url:
                await engine.dispose()  # Its connection has done its work.
                opening = sqlite_driver(data_dir / DATABASE_FILE, engine.dialect)
                driver = await stack.enter_async_context(opening)
        except (OSError, DBAPIError, sqlite3.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            if url and not isinstance(error, ProgrammingError | PermissionError):
                raise StoreUnavailable(f"PostgreSQL cannot be reached: {cause}") from None
            if getattr(cause, "sqlite_errorname", "").startswith(_PASSING):
                raise StoreUnavailable(
                    f"The store in {data_dir} cannot be written: {cause}"
                ) from None
            place = "that `database` names" if url else f"in {data_dir}"
            raise StoreError(f"Cannot open the store {place}: {cause}") from None
        SEALERS[engine.dialect] = sealer
        yield Database(engine, driver=driver)


def _prepare(connection: Connection, secret_key: str | None, key_file: Path) -> Sealer:
    if connection.dialect.name == "postgresql":  # Of replicas that start together, one migrates.
        connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '60s'")
    schema.refuse_if_newer(connection)
    is_new = not inspect(connection).has_table(keys.name)
    if is_new and not secret_key and not key_file.exists():
        _generate_key(key_file)
    secret_key = secret_key or generated_key(key_file)
    data_keys = {1: new_data_key()} if is_new else keyring.unwrap(connection, secret_key)
    schema.migrate(connection)
    if is_new:
        keyring.wrap(connection, secret_key, data_keys)
    return Sealer(data_keys)


def generated_key(file: Path) -> str:
    if not file.exists():
        raise StoreError(
            f"The store is sealed, but the config has no secret_key and {file} is missing. "
            "Put either back. Nothing was changed."
        )
    return file.read_text("utf-8-sig").strip()


def _generate_key(file: Path) -> None:
    draft = file.with_suffix(".new")
    draft.touch(mode=0o600)
    with draft.open("w") as stream:
        print(new_secret_key(), file=stream, flush=True)
        os.fsync(stream.fileno())
    draft.replace(file)
