"""Opening the store for an operator's command. Nothing is created and nothing is migrated."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from sqlalchemy import Connection, func, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncEngine

from bridge.store import keyring, schema
from bridge.store.columns import SEALERS
from bridge.store.database import Database
from bridge.store.engines import OUTAGES, postgres_engine, sole_use_of, sqlite_engine, sqlite_reader
from bridge.store.errors import StoreError, StoreUnavailable
from bridge.store.opening import generated_key
from bridge.store.sealing import Sealer

STOP_FIRST = "Stop it first."
PATIENT = {"idle_in_transaction_session_timeout": "10min"}
"""A copy keeps one database's transaction waiting while it works on the other."""
_SNAPSHOT = PATIENT | {
    "default_transaction_read_only": "on",
    "default_transaction_isolation": "repeatable read",
}


class NoStore(StoreError):
    """The bridge has not run here yet."""


class Access(Enum):
    READ = auto()
    """Beside a running bridge. A transaction sees one moment."""
    WRITE = auto()
    """Beside a running bridge."""
    ALONE = auto()
    """Refused while a bridge runs, and no bridge starts meanwhile."""


@dataclass(frozen=True, slots=True)
class Location:
    """The PostgreSQL database at `url`, or else the SQLite file."""

    file: Path
    url: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        # With a stray sign in a password, any part of the address might hold some of it.
        return "PostgreSQL" if self.url else str(self.file)


@dataclass(frozen=True, slots=True)
class SecretKey:
    """The one that the config gives, or else the generated file's."""

    given: str | None = field(repr=False)
    file: Path

    def read(self) -> str:
        return self.given or generated_key(self.file)


@dataclass(frozen=True, slots=True)
class Visit:
    engine: AsyncEngine
    revision: str

    @property
    def is_up_to_date(self) -> bool:
        return self.revision == schema.latest()

    async def unlock(self, key: SecretKey) -> bool:
        """Raises unless the key opens the store. True if a rotation is unfinished."""
        async with self.engine.begin() as connection:
            data_keys = await connection.run_sync(keyring.unwrap, key.read())
        SEALERS[self.engine.dialect] = Sealer(data_keys)
        return len(data_keys) > 1

    def require_up_to_date(self) -> None:
        if not self.is_up_to_date:
            raise StoreError(
                f"The store has schema {self.revision}, from an older dailiao than this one. "
                "Start the bridge once, which migrates it. Nothing was changed."
            )

    def database(self) -> Database:
        """For use after `unlock`."""
        self.require_up_to_date()
        return Database(self.engine)


@asynccontextmanager
async def visit(location: Location, access: Access) -> AsyncIterator[Visit]:
    async with AsyncExitStack() as stack:
        stack.enter_context(explaining(location))
        if location.url:
            settings = _SNAPSHOT if access is Access.READ else PATIENT
            engine = postgres_engine(location.url, alone=access is Access.ALONE, settings=settings)
        elif not await asyncio.to_thread(location.file.exists):
            raise _no_store(location)
        else:
            if access is Access.ALONE:
                stack.enter_context(sole_use_of(location.file, STOP_FIRST))
            is_reader, file = access is Access.READ, location.file
            engine = sqlite_reader(file) if is_reader else sqlite_engine(file, is_guest=True)
        stack.push_async_callback(engine.dispose)
        async with engine.begin() as connection:
            revision = await connection.run_sync(_revision, location)
        yield Visit(engine, revision)


@contextmanager
def explaining(location: Location) -> Iterator[None]:
    """Give a database's own errors a place and a mend."""
    try:
        yield
    except OUTAGES as error:
        cause = error.orig if isinstance(error, DBAPIError) else error
        words = str(cause).partition("\n")[0] or "no answer in time"
        if getattr(cause, "sqlite_errorname", None) in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
            raise StoreError(
                f"{location} is not a store, or is damaged ({words}). Use a backup instead."
            ) from None
        if location.url and not isinstance(error, DBAPIError):
            raise StoreUnavailable(
                f"PostgreSQL cannot be used now ({words}). Check `database`, and that it runs."
            ) from None
        mend = "Look in its log." if location.url else "Check its rights, and the room on its disk."
        raise StoreUnavailable(f"{location} failed ({words}). {mend}") from None


def _revision(connection: Connection, location: Location) -> str:
    schema.refuse_if_newer(connection)
    if revision := schema.revision(connection):
        return revision
    may_create = select(func.has_schema_privilege(func.current_schema(), "CREATE"))
    if location.url and not connection.execute(may_create).scalar():
        raise StoreError(
            "The user in `database` may not create tables. Make it the owner of the database."
        )
    raise _no_store(location)


def _no_store(location: Location) -> NoStore:
    return NoStore(
        f"There is no store in {location}. Check data_dir and database, or run the bridge first."
    )
