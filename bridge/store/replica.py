"""One process's membership among the replicas. PostgreSQL is the only coordinator.

A replica is a row that it keeps renewing, and its leases on accounts refer to that row. Whoever
finds the row expired deletes it, which frees the leases. Every transaction that writes first locks
its own replica's row against deletion, so a deleted replica can commit nothing: the fence.
A migration deletes every row, and only a replica that knows the new schema can join again.
"""

import asyncio
import json
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import astuple
from functools import partial
from typing import Any, get_args
from uuid import uuid4

import structlog
from sqlalchemy import BigInteger, cast, delete, extract, func, insert, select, text, update
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

from bridge.core.lanes import CallLane, ConversationLane, Lane, MembershipLane, VerificationLane
from bridge.store import schema
from bridge.store.errors import OUTAGES, Fenced, cause_of
from bridge.store.pool import ending_if_silent, literal
from bridge.store.tables import BOT, leases, replicas

log = structlog.get_logger()

LEASE_SECONDS = 8
RENEW_SECONDS = 1.0
_ANSWER_SECONDS = LEASE_SECONDS / 2
"""After a silent connection, this leaves the time to renew the lease on another."""
_BELIEVED_SECONDS = 3
"""A holder of the bot that has been silent for longer may have left an `!off` unread."""

NOW = cast(extract("epoch", func.clock_timestamp()) * 1000, BigInteger)
_EXPIRY = NOW + LEASE_SECONDS * 1000
_EXPIRED = select(replicas.c.id).where(replicas.c.expires < NOW).with_for_update(skip_locked=True)
_DELETE_EXPIRED = delete(replicas).where(replicas.c.id.in_(_EXPIRED))
# The server ends a transaction that idles, but not one that froze halfway through a statement.
_END_FROZEN = text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN replicas ON id = application_name"
    " WHERE usename = session_user AND expires < extract(epoch FROM clock_timestamp()) * 1000"
)
_BOT_STATE = (
    select(replicas.c.bot_state)
    .join(leases)
    .where(leases.c.account == BOT, replicas.c.expires > _EXPIRY - _BELIEVED_SECONDS * 1000)
)
_KINDS = {kind.__name__: kind for kind in get_args(Lane)}


class Replica:
    def __init__(self, engine: AsyncEngine, bot: str) -> None:
        self.id = f"dailiao_{uuid4().hex}"
        self.bot_state = ""
        """Ours to set while we hold the bot, and otherwise as its holder last reported it."""
        self._engine, self._bot = engine, bot
        self._valid_until = 0.0

    @property
    def is_alive(self) -> bool:
        return time.monotonic() < self._valid_until

    async def join(self) -> None:
        began = time.monotonic()
        async with asyncio.timeout(_ANSWER_SECONDS), self._engine.begin() as connection:
            row = {"id": self.id, "expires": _EXPIRY, "bot_state": "", "bot_heard": 0}
            # The lock waits for a migration that is under way, and holds off one that is not.
            await connection.exec_driver_sql("LOCK TABLE replicas IN ROW EXCLUSIVE MODE")
            await connection.run_sync(schema.refuse_if_newer)
            await connection.execute(insert(replicas).values(row))
        self._valid_until = began + LEASE_SECONDS

    async def leave(self) -> None:
        """Free the leases now, so that nobody has to wait for them to expire."""
        with suppress(*OUTAGES):
            async with asyncio.timeout(2), self._engine.begin() as connection:
                await connection.execute(delete(replicas).where(replicas.c.id == self.id))

    async def stay(self, own_bot_state: Callable[[], str], wake: Callable[[Lane], None]) -> None:
        """Renew the lease and listen for work, until the lease is lost. Then raise `Fenced`.

        Work that is announced while the connection is down is found by polling.
        """
        while self.is_alive:
            try:
                async with self._engine.connect() as connection:
                    await self._stay_on(connection, own_bot_state, wake)
            except OUTAGES as error:
                log.warning("the lease could not be renewed", cause=cause_of(error))
                await asyncio.sleep(RENEW_SECONDS / 4)
        raise Fenced("the lease has expired")

    async def _stay_on(
        self,
        connection: AsyncConnection,
        own_bot_state: Callable[[], str],
        wake: Callable[[Lane], None],
    ) -> None:
        await connection.execution_options(isolation_level="AUTOCOMMIT")
        driver: Any = (await connection.get_raw_connection()).driver_connection
        try:
            # An error of asyncpg's own is left for the renewal to meet and report.
            with ending_if_silent(driver, _ANSWER_SECONDS), suppress(Exception):
                await driver.add_listener(self.id, partial(_hear, wake))
            while self.is_alive:
                with ending_if_silent(driver, _ANSWER_SECONDS):
                    await self._renew(connection, own_bot_state())
                await asyncio.sleep(RENEW_SECONDS)
        finally:
            driver.terminate()
            await connection.invalidate()

    async def _renew(self, connection: AsyncConnection, own_bot_state: str) -> None:
        began, own = time.monotonic(), update(replicas).where(replicas.c.id == self.id)
        renewed = await connection.execute(own.values(expires=_EXPIRY, bot_state=own_bot_state))
        if not renewed.rowcount:
            self._valid_until = 0
            raise Fenced("the lease has expired")
        self._valid_until = began + LEASE_SECONDS
        await connection.execute(_END_FROZEN)
        await connection.execute(_DELETE_EXPIRED)
        self.bot_state = await connection.scalar(_BOT_STATE) or ""

    def announcement(self, lanes: Collection[Lane]) -> str:
        """The SQL that wakes each queue's worker on the replica that holds its account."""
        rows = ", ".join(
            f"({self._account_of(lane)}, {literal(json.dumps(_payload(lane)))})" for lane in lanes
        )
        return (
            f"SELECT pg_notify(replica, payload) FROM (VALUES {rows}) AS work (account, payload)"
            f" JOIN leases USING (account) WHERE replica <> {literal(self.id)}"
        )

    def _account_of(self, lane: Lane) -> str:
        if isinstance(lane, ConversationLane | CallLane | MembershipLane):
            account = f"coalesce(nullif(account, {literal(self._bot)}), {literal(BOT)})"
            return f"(SELECT {account} FROM rooms WHERE key = {lane.room:d})"
        return literal(lane.person if isinstance(lane, VerificationLane) else BOT)


def _payload(lane: Lane) -> list[object]:
    return [type(lane).__name__, *astuple(lane)]


def _hear(
    wake: Callable[[Lane], None], _connection: object, _process: int, _channel: str, payload: str
) -> None:
    kind, key = json.loads(payload)
    if kind in _KINDS:  # A newer replica may know more kinds.
        wake(_KINDS[kind](key))
