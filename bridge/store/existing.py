"""Opening the store for an operator's command. Nothing is created and nothing is migrated."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from enum import Enum, auto

from sqlalchemy import Connection, func, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncEngine

from bridge.core.clock import system_clock
from bridge.store import damage, keyring, markers, schema
from bridge.store.columns import SEALERS
from bridge.store.database import Database, Transaction
from bridge.store.errors import OUTAGES, StoreError, StoreUnavailable
from bridge.store.executor import PlainExecutor
from bridge.store.places import Location, SecretKey
from bridge.store.pool import Pool
from bridge.store.postgres import postgres_engine
from bridge.store.sealing import Sealer
from bridge.store.sqlite import (
    refuse_if_old,
    sole_use_of,
    sqlite_engine,
    sqlite_reader,
    sqlite_transactions,
)

STOP_FIRST = "Stop it first."
PATIENT = {"idle_in_transaction_session_timeout": "10min"}
"""A copy keeps one database's transaction waiting while it works on the other."""
_SNAPSHOT = PATIENT | {
    "default_transaction_read_only": "on",
    "default_transaction_isolation": "repeatable read",
}
Progress = Callable[[int, int], None]
"""Long work tells it how many rows are done, and how many there are."""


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
class ExistingStore:
    location: Location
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

    async def require_sound(self) -> None:
        if not self.location.url:
            async with self.engine.begin() as connection:
                await connection.run_sync(damage.refuse_if_unsound, self.location)

    async def count_broken_seals(self) -> Counter[str]:
        """For use after `unlock`."""
        async with self.engine.begin() as connection:
            return await connection.run_sync(damage.count_broken_seals)

    def require_up_to_date(self) -> None:
        if not self.is_up_to_date:
            raise StoreError(
                f"The store has schema {self.revision}, from an older dailiao than this one. "
                "Start the bridge once, which migrates it. Nothing was changed."
            )

    @asynccontextmanager
    async def reading(self, language: str = "en") -> AsyncIterator[Transaction]:
        """For use after `unlock`."""
        self.require_up_to_date()
        async with self.engine.begin() as connection:
            yield Transaction(
                PlainExecutor(connection), lambda _lane: None, system_clock(), language
            )

    @asynccontextmanager
    async def database(self) -> AsyncIterator[Database]:
        """For use after `unlock`. Its transactions are like the bridge's."""
        self.require_up_to_date()
        if self.location.url:
            yield Database(self.engine, Pool(self.engine))
        else:
            sealer = SEALERS[self.engine.dialect]
            async with sqlite_transactions(self.location.file, sealer) as transactions:
                yield Database(self.engine, transactions)


@asynccontextmanager
async def open_existing(location: Location, access: Access) -> AsyncIterator[ExistingStore]:
    async with AsyncExitStack() as stack:
        stack.enter_context(explaining(location))
        markers.refuse_if_elsewhere(location)
        if location.url:
            settings = _SNAPSHOT if access is Access.READ else PATIENT
            is_alone = access is Access.ALONE
            engine = await postgres_engine(location.url, alone=is_alone, settings=settings)
        else:
            refuse_if_old()
            if not await asyncio.to_thread(location.file.exists):
                raise _no_store(location)
            damage.refuse_if_cut(location)
            if access is Access.ALONE:
                stack.enter_context(sole_use_of(location.file, STOP_FIRST))
            is_reader, file = access is Access.READ, location.file
            engine = sqlite_reader(file) if is_reader else sqlite_engine(file)
        stack.push_async_callback(engine.dispose)
        async with engine.begin() as connection:
            revision = await connection.run_sync(_revision, location)
        yield ExistingStore(location, engine, revision)


@contextmanager
def explaining(location: Location) -> Iterator[None]:
    """Give a database's own errors a place and a mend."""
    try:
        yield
    except OUTAGES as error:
        cause = error.orig if isinstance(error, DBAPIError) else error
        words = str(cause).partition("\n")[0] or "no answer in time"
        if damage.is_damage(cause):
            raise damage.Damaged(location, words) from None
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
    if not location.url:
        raise damage.Damaged(location, damage.NO_TABLES)
    may_create = select(func.has_schema_privilege(func.current_schema(), "CREATE"))
    if not connection.execute(may_create).scalar():
        raise StoreError(
            "The user in `database` may not create tables. Make it the owner of the database."
        )
    raise _no_store(location)


def _no_store(location: Location) -> NoStore:
    markers.refuse_if_lost(location)
    return NoStore(
        f"There is no store in {location}. Check data_dir and database, or run the bridge first."
    )
