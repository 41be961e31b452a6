"""Opening the store. All that can refuse it is checked before anything is changed."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from sqlalchemy import Connection, func, insert, inspect, select
from sqlalchemy.exc import DBAPIError, ProgrammingError

from bridge.store import schema
from bridge.store.columns import SEALERS
from bridge.store.database import Database
from bridge.store.engines import postgres_engine, sole_use_of, sqlite_engine
from bridge.store.errors import StoreError, StoreUnavailable
from bridge.store.sealing import BrokenSeal, Sealer, new_data_key
from bridge.store.tables import keys

DATABASE_FILE = "dailiao.db"
KEY_FILE = "secret_key"
_MIGRATION_LOCK = int.from_bytes(b"dailiao")
_DATA_KEY = "data key"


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
        except (OSError, DBAPIError) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            if url and not isinstance(error, ProgrammingError | PermissionError):
                raise StoreUnavailable(f"PostgreSQL cannot be reached: {cause}") from None
            place = "that `database` names" if url else f"in {data_dir}"
            raise StoreError(f"Cannot open the store {place}: {cause}") from None
        SEALERS[engine.dialect] = sealer
        yield Database(engine)


def _prepare(connection: Connection, secret_key: str | None, key_file: Path) -> Sealer:
    if connection.dialect.name == "postgresql":  # Of replicas that start together, one migrates.
        connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '60s'")
    schema.refuse_if_newer(connection)
    is_new = not inspect(connection).has_table(keys.name)
    wrapping = Sealer.wrapping(secret_key or _generated_key(key_file, may_create=is_new))
    data_keys = {1: new_data_key()} if is_new else _unwrap(connection, wrapping)
    schema.migrate(connection)
    if is_new:
        wrapped = wrapping.seal(data_keys[1], _DATA_KEY)
        connection.execute(insert(keys).values(number=1, wrapped=wrapped))
    return Sealer(data_keys)


def _unwrap(connection: Connection, wrapping: Sealer) -> dict[int, bytes]:
    try:
        rows = connection.execute(select(keys)).all()
        return {row.number: wrapping.open(row.wrapped, _DATA_KEY) for row in rows}
    except BrokenSeal:
        raise StoreError(
            "This secret_key is not the one that sealed the store. Put the original back: "
            f"it was in the config, or in the file `{KEY_FILE}` of data_dir. Nothing was changed."
        ) from None


def _generated_key(file: Path, *, may_create: bool) -> str:
    if not file.exists():
        if not may_create:
            raise StoreError(
                f"The store is sealed, but the config has no secret_key and {file} is missing. "
                "Put either back. Nothing was changed."
            )
        draft = file.with_suffix(".new")
        draft.touch(mode=0o600)
        with draft.open("w") as stream:
            print(secrets.token_urlsafe(32), file=stream, flush=True)
            os.fsync(stream.fileno())
        draft.replace(file)
    return file.read_text("utf-8-sig").strip()
