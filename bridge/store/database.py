"""Transactions, and the wake-up calls that follow from them."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from datetime import datetime
from itertools import product

from sqlalchemy.exc import DataError, IntegrityError, ProgrammingError
from sqlalchemy.ext.asyncio import AsyncEngine

from bridge import metrics, troubles
from bridge.core.clock import Clock, system_clock
from bridge.core.ids import UserId
from bridge.core.lanes import Lane
from bridge.store.errors import OUTAGES, Conflict, Fenced, StoreUnavailable, cause_of
from bridge.store.executor import Executor
from bridge.store.pool import Pool
from bridge.store.queries.accounts import Accounts
from bridge.store.queries.bans import Bans
from bridge.store.queries.calls import Calls
from bridge.store.queries.cards import Cards
from bridge.store.queries.commands import Commands
from bridge.store.queries.conversations import Conversations
from bridge.store.queries.digests import Digests
from bridge.store.queries.erasures import Erasures
from bridge.store.queries.file_pieces import FilePieces
from bridge.store.queries.generation import Generation
from bridge.store.queries.inbox import Inbox
from bridge.store.queries.leases import Leases
from bridge.store.queries.ledger import Ledger
from bridge.store.queries.locks import Locks
from bridge.store.queries.meetings import Meetings
from bridge.store.queries.note_pieces import NotePieces
from bridge.store.queries.notes import Notes
from bridge.store.queries.opt_outs import OptOuts
from bridge.store.queries.outbox import Outbox
from bridge.store.queries.owners import Owners
from bridge.store.queries.pairings import Pairings
from bridge.store.queries.rooms import Rooms
from bridge.store.queries.stamps import Stamps
from bridge.store.queries.tickets import Tickets
from bridge.store.queries.told import Told
from bridge.store.queries.tool_calls import ToolCalls
from bridge.store.queries.transcripts import Transcripts
from bridge.store.queries.turns import Turns
from bridge.store.queries.upkeep import Upkeep
from bridge.store.replica import Replica
from bridge.store.sqlite import SqliteTransactions
from bridge.texts import Phrase

_SUSPECT_SECONDS = 2
"""Something uses the store every second, so an outage keeps this from running out."""

_OUR_FAULTS = (IntegrityError, ProgrammingError, DataError)
"""Errors that a retry cannot fix."""
_CONFLICTS = ("40001", "40P01")
"""PostgreSQL's codes for a failure to serialise, and for a deadlock."""
_DISK_FAULTS = ("SQLITE_FULL", "SQLITE_IOERR", "53100")


class Transaction:
    """The queries, by topic. Never hold one across a network call."""

    def __init__(
        self, executor: Executor, wake: Callable[[Lane], None], now: datetime, language: str = "en"
    ) -> None:
        self.wake, self.now, self.default_language = wake, now, language
        self.accounts = Accounts(executor, wake)
        self.bans = Bans(executor, wake)
        self.calls = Calls(executor, wake)
        self.cards = Cards(executor, wake)
        self.commands = Commands(executor, wake)
        self.conversations = Conversations(executor, wake)
        self.generation = Generation(executor, wake)
        self.digests = Digests(executor, wake)
        self.file_pieces = FilePieces(executor, wake)
        self.erasures = Erasures(executor, wake)
        self.inbox = Inbox(executor, wake)
        self.leases = Leases(executor, wake)
        self.ledger = Ledger(executor, wake)
        self.locks = Locks(executor, wake)
        self.meetings = Meetings(executor, wake)
        self.note_pieces = NotePieces(executor, wake)
        self.notes = Notes(executor, wake)
        self.opt_outs = OptOuts(executor, wake)
        self.outbox = Outbox(executor, wake)
        self.owners = Owners(executor, wake)
        self.pairings = Pairings(executor, wake)
        self.rooms = Rooms(executor, wake)
        self.stamps = Stamps(executor, wake)
        self.tickets = Tickets(executor, wake)
        self.told = Told(executor, wake)
        self.tool_calls = ToolCalls(executor, wake)
        self.transcripts = Transcripts(executor, wake)
        self.turns = Turns(executor, wake)
        self.upkeep = Upkeep(executor, wake)

    async def language_of(self, person: UserId | None) -> str:
        return (person and await self.owners.language(person)) or self.default_language


class Database:
    def __init__(
        self,
        engine: AsyncEngine,
        transactions: SqliteTransactions | Pool,
        replica: Replica | None = None,
    ) -> None:
        self.engine = engine
        self._transactions = transactions
        self.replica = replica
        """Set only where this process is one of several that may run accounts."""
        self.clock: Clock = system_clock
        self.language = "en"
        """For those who have chosen none."""
        self.is_sweep_due = asyncio.Event()
        self._has_failed_at = -math.inf
        self._subscribers: list[Callable[[Lane], None]] = []

    @property
    def is_working(self) -> bool:
        return self.holds_lease() and time.monotonic() > self._has_failed_at + _SUSPECT_SECONDS

    def holds_lease(self) -> bool:
        return self.replica is None or self.replica.is_alive

    def sweep_soon(self) -> None:
        self.is_sweep_due.set()

    def on_work(self, subscriber: Callable[[Lane], None]) -> None:
        """Hear of each queue that a finished transaction has touched, here or for this replica."""
        self._subscribers.append(subscriber)

    @asynccontextmanager
    async def membership(self, bot: str) -> AsyncIterator["Database"]:
        """The same store, for running accounts. On PostgreSQL its transactions are fenced."""
        if self.engine.dialect.name == "sqlite":
            yield Database(self.engine, self._transactions)
            return
        replica = Replica(self.engine, bot)
        with self._noting_outages():
            await replica.join()
        try:
            yield Database(self.engine, self._transactions, replica)
        finally:
            await replica.leave()

    async def run(self, own_bot_state: Callable[[], str]) -> None:
        """Keep up a replica's membership. Raises `StoreUnavailable` once it is lost."""
        if self.replica:
            await self.replica.stay(own_bot_state, self.wake)

    @asynccontextmanager
    async def transaction(self, *, announce: bool = True) -> AsyncIterator[Transaction]:
        """All of it is stored, or none. One that is cancelled in its commit may be either."""
        woken: dict[Lane, None] = {}
        due: Collection[Lane] = ()
        try:
            with self._noting_outages():
                async with self._begin(woken if announce else ()) as executor:
                    yield Transaction(executor, woken.setdefault, self.clock(), self.language)
                    due = woken  # A commit that is cut short may have happened all the same.
        finally:
            self.wake(*due)

    def _begin(self, announced: Collection[Lane]) -> AbstractAsyncContextManager[Executor]:
        if self.replica and isinstance(self._transactions, Pool):
            return _fenced(self._transactions, self.replica, announced)
        return self._transactions.begin()

    def wake(self, *lanes: Lane) -> None:
        for lane, subscriber in product(lanes, self._subscribers):
            subscriber(lane)

    @contextmanager
    def _noting_outages(self) -> Iterator[None]:
        try:
            yield
        except _OUR_FAULTS:
            raise
        except OUTAGES as error:
            cause = cause_of(error)
            if cause in _CONFLICTS:
                raise Conflict(cause) from None
            self._has_failed_at = time.monotonic()
            metrics.STORE_FAILURES.inc()
            if cause.startswith(_DISK_FAULTS):
                troubles.note("full_disk", Phrase("admin.full_disk", cause=cause))
            raise StoreUnavailable(cause) from None


@asynccontextmanager
async def _fenced(
    pool: Pool, replica: Replica, announced: Collection[Lane]
) -> AsyncIterator[Executor]:
    async with pool.begin(replica.id) as executor:
        if not replica.is_alive:
            raise Fenced("the lease has expired")
        yield executor
        if announced:
            executor.with_commit.append(replica.announcement(announced))
