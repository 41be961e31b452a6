"""Whether the store holds all that an owner has said, in a chat and to the bot, up to now.

A sync that has just been stored says so. A long poll that is still open does not: its connection
may be dead. Nor does an answer that waited in a socket while this process stood still.
"""

import asyncio
import time

from bridge.core.lanes import SyncRequestLane
from bridge.matrix.account import Account
from bridge.matrix.errors import Unreachable
from bridge.matrix.stalls import last_stall, watch_for_stalls
from bridge.matrix.sync_requests import SyncTimes
from bridge.relay.accounts.running import Accounts
from bridge.store import Database

FRESH_SECONDS = 1.0
"""How old the facts behind a reply may be."""
_POLLS_PER_REQUEST = 10


class Freshness:
    def __init__(self, database: Database, accounts: Accounts) -> None:
        self._database = database
        self._accounts = accounts
        self._bot_elsewhere = SyncTimes()
        self._one_request = asyncio.Lock()

    async def run(self) -> None:
        await watch_for_stalls()

    def heard(self, account: Account) -> SyncTimes:
        """The older of the last syncs of this account and of the bot."""
        own, bot = account.connection.last_sync, self._bot_heard()
        return SyncTimes(min(own.asked_at, bot.asked_at), min(own.answered_at, bot.answered_at))

    def is_fresh(self, heard: SyncTimes) -> bool:
        is_recent = time.monotonic() - heard.answered_at < FRESH_SECONDS
        return is_recent and heard.asked_at > last_stall()

    async def refresh(self, account: Account) -> None:
        """Wait until both have been heard afresh. Raises a `MatrixError` if one has stopped.

        While it waits for one the other grows old, so it looks again, each time with more patience.
        """
        patience = FRESH_SECONDS
        while True:
            began = time.monotonic()
            since = max(began - FRESH_SECONDS, last_stall())
            if not self.is_fresh(self._bot_heard()):
                await self._refresh_bot(since)
            if not self.is_fresh(account.connection.last_sync):
                await account.connection.refresh(since)
            if time.monotonic() - began < patience:
                return
            patience *= 2

    async def listen_for_others(self) -> None:
        """On the replica that holds the bot: sync, and say so where the other replicas can see."""
        assert self._database.replica, "only a replica asks for this"
        async with self._database.transaction() as tx:
            now = await tx.leases.now()
        await self._accounts.bot.connection.refresh(time.monotonic())
        async with self._database.transaction() as tx:
            await tx.leases.report_bot_heard(self._database.replica.id, now)

    def _bot_heard(self) -> SyncTimes:
        accounts = self._accounts
        return accounts.bot.connection.last_sync if accounts.holds_bot else self._bot_elsewhere

    async def _refresh_bot(self, since: float) -> None:
        while not self._accounts.holds_bot:
            async with self._one_request:
                if self._bot_elsewhere.asked_at >= since:
                    return
                if not self._accounts.hears_commands:
                    raise Unreachable("the bot is not syncing")
                await self._ask_holder()
        await self._accounts.bot.connection.refresh(since)

    async def _ask_holder(self) -> None:
        """One request. It may go unanswered, since a notification can be lost."""
        assert self._database.replica, "only a replica can be without the bot"
        asked_at = time.monotonic()
        async with self._database.transaction() as tx:
            now = await tx.leases.now()
            tx.wake(SyncRequestLane(self._database.replica.id))
        for polls in range(_POLLS_PER_REQUEST):
            await asyncio.sleep(0.01 * 1.7**polls)
            async with self._database.transaction() as tx:
                if await tx.leases.bot_heard() >= now:
                    self._bot_elsewhere = SyncTimes(asked_at, time.monotonic())
                    return
