"""Transactions, and the wake-up calls that follow their commit."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

from bridge.core.work import Work
from bridge.store.accounts import Accounts
from bridge.store.commands import Commands
from bridge.store.history import History
from bridge.store.inbox import Inbox
from bridge.store.outbox import Outbox
from bridge.store.owners import Owners
from bridge.store.pairings import Pairings
from bridge.store.rooms import Rooms
from bridge.store.tickets import Tickets
from bridge.store.told import Told
from bridge.store.turns import Turns
from bridge.store.upkeep import Upkeep


class Transaction:
    """The queries, by topic. Never hold one across a network call."""

    def __init__(self, connection: AsyncConnection, wake: Callable[[Work], None]) -> None:
        self.wake = wake
        self.accounts = Accounts(connection, wake)
        self.commands = Commands(connection, wake)
        self.history = History(connection, wake)
        self.inbox = Inbox(connection, wake)
        self.outbox = Outbox(connection, wake)
        self.owners = Owners(connection, wake)
        self.pairings = Pairings(connection, wake)
        self.rooms = Rooms(connection, wake)
        self.tickets = Tickets(connection, wake)
        self.told = Told(connection, wake)
        self.turns = Turns(connection, wake)
        self.upkeep = Upkeep(connection, wake)


class Database:
    def __init__(self, engine: AsyncEngine) -> None:
        self._engine = engine
        # One transaction at a time, first come first served: each reads before it writes.
        self._turnstile = asyncio.Lock()
        self._subscribers: list[Callable[[Work], None]] = []

    def on_work(self, subscriber: Callable[[Work], None]) -> None:
        """Hear of each queue that a committed transaction has touched."""
        self._subscribers.append(subscriber)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        woken: list[Work] = []
        async with self._turnstile, self._engine.begin() as connection:
            yield Transaction(connection, woken.append)
        for work in dict.fromkeys(woken):
            for subscriber in self._subscribers:
                subscriber(work)
