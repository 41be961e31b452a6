"""Transactions, and the wake-up calls that follow from them."""

import asyncio
import math
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from itertools import product

from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, ProgrammingError
from sqlalchemy.ext.asyncio import AsyncEngine

from bridge import metrics
from bridge.core.work import Work
from bridge.store.driver import Driver
from bridge.store.engines import OUTAGES
from bridge.store.errors import StoreUnavailable
from bridge.store.executor import Executor, PlainExecutor
from bridge.store.queries.accounts import Accounts
from bridge.store.queries.commands import Commands
from bridge.store.queries.generation import Generation
from bridge.store.queries.history import History
from bridge.store.queries.inbox import Inbox
from bridge.store.queries.leases import Leases
from bridge.store.queries.outbox import Outbox
from bridge.store.queries.owners import Owners
from bridge.store.queries.pairings import Pairings
from bridge.store.queries.rooms import Rooms
from bridge.store.queries.tickets import Tickets
from bridge.store.queries.told import Told
from bridge.store.queries.turns import Turns
from bridge.store.queries.upkeep import Upkeep
from bridge.store.replica import Replica

_SUSPECT_SECONDS = 2
"""Something uses the store every second, so an outage keeps this from running out."""

_OUR_FAULTS = (
    *(IntegrityError, ProgrammingError, DataError),
    *(sqlite3.IntegrityError, sqlite3.ProgrammingError, sqlite3.DataError),
)
"""Unlike an outage, they stay."""


class Transaction:
    """The queries, by topic. Never hold one across a network call."""

    def __init__(self, executor: Executor, wake: Callable[[Work], None]) -> None:
        self.wake, self.go_last = wake, executor.go_last
        self.accounts = Accounts(executor, wake)
        self.commands = Commands(executor, wake)
        self.generation = Generation(executor, wake)
        self.history = History(executor, wake)
        self.inbox = Inbox(executor, wake)
        self.leases = Leases(executor, wake)
        self.outbox = Outbox(executor, wake)
        self.owners = Owners(executor, wake)
        self.pairings = Pairings(executor, wake)
        self.rooms = Rooms(executor, wake)
        self.tickets = Tickets(executor, wake)
        self.told = Told(executor, wake)
        self.turns = Turns(executor, wake)
        self.upkeep = Upkeep(executor, wake)


class Database:
    def __init__(
        self,
        engine: AsyncEngine,
        replica: Replica | None = None,
        bot: str = "",
        *,
        driver: Driver | None = None,
    ) -> None:
        self.engine = engine
        self._driver = driver
        self.replica = replica
        """Set only where this process is one of several that may run accounts."""
        self.is_sweep_due = asyncio.Event()
        self._bot = bot
        self._has_failed_at = -math.inf
        # One transaction at a time, first come first served: each reads before it writes.
        self._turnstile = asyncio.Lock()
        self._subscribers: list[Callable[[Work], None]] = []

    @property
    def is_working(self) -> bool:
        return self.holds_lease() and time.monotonic() > self._has_failed_at + _SUSPECT_SECONDS

    def holds_lease(self) -> bool:
        return self.replica is None or self.replica.is_alive

    def sweep_soon(self) -> None:
        self.is_sweep_due.set()

    def on_work(self, subscriber: Callable[[Work], None]) -> None:
        """Hear of each queue that a finished transaction has touched, here or for this replica."""
        self._subscribers.append(subscriber)

    @asynccontextmanager
    async def membership(self, bot: str) -> AsyncIterator["Database"]:
        """The same store, for running accounts. On PostgreSQL its transactions are fenced."""
        if self.engine.dialect.name == "sqlite":
            yield Database(self.engine, driver=self._driver)
            return
        replica = Replica(self.engine)
        with self._noting_outages():
            await replica.join()
        try:
            yield Database(self.engine, replica, bot)
        finally:
            await replica.leave()

    async def run(self, own_bot_state: Callable[[], str]) -> None:
        """Keep up a replica's membership. Raises `StoreUnavailable` once it is lost."""
        if self.replica:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self.replica.stay(own_bot_state))
                tasks.create_task(self.replica.listen(self._wake))

    @asynccontextmanager
    async def transaction(self, *, announce: bool = True) -> AsyncIterator[Transaction]:
        woken: dict[Work, None] = {}
        with self._noting_outages():
            if self._driver:
                async with self._driver.transaction() as executor:
                    yield Transaction(executor, woken.setdefault)
                    # The workers can then join this batch. What they read waits for its commit.
                    self._wake(*woken)
            else:
                async with self._turnstile, self.engine.begin() as connection:
                    if self.replica:
                        await self.replica.fence(connection)
                    yield Transaction(PlainExecutor(connection), woken.setdefault)
                    if self.replica and announce:
                        await self.replica.announce(connection, woken, self._bot)
                self._wake(*woken)

    def _wake(self, *works: Work) -> None:
        for work, subscriber in product(works, self._subscribers):
            subscriber(work)

    @contextmanager
    def _noting_outages(self) -> Iterator[None]:
        try:
            yield
        except _OUR_FAULTS:
            raise
        except OUTAGES as error:
            self._has_failed_at = time.monotonic()
            metrics.STORE_FAILURES.inc()
            cause = error.orig if isinstance(error, DBAPIError) else error
            name = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
            raise StoreUnavailable(name or type(cause).__name__) from None
