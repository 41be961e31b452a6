"""One process's membership among the replicas. PostgreSQL is the only coordinator.

A replica is a row that it keeps renewing, and its leases on accounts hang from that row. Whoever
finds the row expired deletes it, which frees the leases. Every transaction first locks its own
replica's row against deletion, so a replica that has been deleted can commit nothing: the fence.
A replica that freezes within a transaction has its connection ended by the server. A connection
that falls silent is ended by the replica, which would else keep its leases and do no work.
"""

import asyncio
import json
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import astuple
from typing import Any, get_args
from uuid import uuid4

import structlog
from sqlalchemy import (
    BigInteger,
    Connection,
    cast,
    delete,
    event,
    extract,
    func,
    insert,
    select,
    update,
)
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

from bridge.core.work import Attend, Converse, Errand, Work
from bridge.store.engines import OUTAGES
from bridge.store.errors import Fenced
from bridge.store.tables import BOT, leases, replicas, rooms

log = structlog.get_logger()

LEASE_SECONDS = 8
RENEW_SECONDS = 1.0
ANSWER_SECONDS = 10
"""For one statement. It outlasts the wait for a frozen replica's locks."""
_BELIEVED_SECONDS = 3
"""A holder of the bot that has been silent for longer may have left an `!off` unread."""

NOW = cast(extract("epoch", func.clock_timestamp()) * 1000, BigInteger)
_KINDS = {kind.__name__: kind for kind in get_args(Work)}


class Replica:
    def __init__(self, engine: AsyncEngine) -> None:
        self.id = f"dailiao_{uuid4().hex}"
        self.bot_state = ""
        """Ours to set while we hold the bot, and otherwise as its holder last reported it."""
        self._engine = engine
        self._valid_until = 0.0
        self._in_use: Connection | None = None
        self._asked_at = 0.0

    @property
    def is_alive(self) -> bool:
        return time.monotonic() < self._valid_until

    async def join(self) -> None:
        began = time.monotonic()
        async with asyncio.timeout(LEASE_SECONDS / 2), self._engine.begin() as connection:
            row = {"id": self.id, "expires": NOW + LEASE_SECONDS * 1000, "bot_state": ""}
            await connection.execute(insert(replicas).values(row))
        self._valid_until = began + LEASE_SECONDS

    async def leave(self) -> None:
        """Free the leases now, so that nobody has to wait for them to expire."""
        with suppress(*OUTAGES):
            async with asyncio.timeout(2), self._engine.begin() as connection:
                await connection.execute(delete(replicas).where(replicas.c.id == self.id))

    async def stay(self, own_bot_state: Callable[[], str]) -> None:
        """Renew the lease until it is lost, and then raise `Fenced`."""
        while self.is_alive:
            self._end_silent_transaction()
            try:
                async with asyncio.timeout(self._valid_until - time.monotonic()):
                    await self._renew(own_bot_state())
            except OUTAGES as error:
                log.warning("the lease could not be renewed", cause=type(error).__name__)
            await asyncio.sleep(RENEW_SECONDS)
        raise Fenced("the lease has expired")

    async def _renew(self, own_bot_state: str) -> None:
        began, renewal = time.monotonic(), {"expires": NOW + LEASE_SECONDS * 1000}
        async with self._engine.begin() as connection:
            own = update(replicas).where(replicas.c.id == self.id)
            if not (
                await connection.execute(own.values(**renewal, bot_state=own_bot_state))
            ).rowcount:
                self._valid_until = 0
                return
            dead = select(replicas.c.id).where(replicas.c.expires < NOW)
            dead = dead.with_for_update(skip_locked=True)
            await connection.execute(delete(replicas).where(replicas.c.id.in_(dead)))
            holder = select(replicas.c.bot_state).join(leases).where(leases.c.account == BOT)
            renewed = replicas.c.expires - LEASE_SECONDS * 1000
            holder = holder.where(renewed > NOW - _BELIEVED_SECONDS * 1000)
            self.bot_state = (await connection.execute(holder)).scalar() or ""
        self._valid_until = began + LEASE_SECONDS

    def _end_silent_transaction(self) -> None:
        connection = self._in_use
        if connection is None or connection.closed or connection.invalidated:
            return
        if time.monotonic() > self._asked_at + ANSWER_SECONDS:
            driver: Any = connection.connection.driver_connection
            driver.terminate()

    def _note_statement(self, *_: object) -> None:
        self._asked_at = time.monotonic()

    async def fence(self, connection: AsyncConnection) -> None:
        """Each transaction begins with this, and they run one at a time."""
        self._in_use = connection.sync_connection
        event.listen(self._in_use, "before_cursor_execute", self._note_statement)
        own = select(replicas.c.id).where(replicas.c.id == self.id)
        locked = await connection.execute(own.with_for_update(read=True, key_share=True))
        if not (locked.first() and self.is_alive):
            raise Fenced("the lease has expired")

    async def announce(
        self, connection: AsyncConnection, works: Collection[Work], bot: str
    ) -> None:
        """Wake each queue's worker on the replica that holds it, once the transaction commits."""
        for work in works:
            account: Any = work.person if isinstance(work, Errand) else BOT
            if isinstance(work, Converse | Attend):
                own = select(func.replace(rooms.c.account, bot, BOT)).where(
                    rooms.c.key == work.room
                )
                account = own.scalar_subquery()
            payload = json.dumps([type(work).__name__, *astuple(work)])
            await connection.execute(
                select(func.pg_notify(leases.c.replica, payload)).where(
                    leases.c.account == account, leases.c.replica != self.id
                )
            )

    async def listen(self, wake: Callable[[Work], None]) -> None:
        """What is announced while the connection is down is found by polling."""

        def heard(_connection: object, _process: int, _channel: str, payload: str) -> None:
            kind, key = json.loads(payload)
            if kind in _KINDS:  # A newer replica may know more kinds.
                wake(_KINDS[kind](key))

        while True:
            with suppress(*OUTAGES):
                async with self._engine.connect() as connection:
                    driver: Any = (await connection.get_raw_connection()).driver_connection
                    try:
                        async with asyncio.timeout(ANSWER_SECONDS):
                            await driver.add_listener(self.id, heard)
                        while True:  # Only asking tells a dead connection from a quiet one.
                            await asyncio.sleep(RENEW_SECONDS)
                            await driver.execute("SELECT 1", timeout=ANSWER_SECONDS)
                    except Exception as error:  # The driver's own errors are not among OUTAGES.
                        log.warning("listening was interrupted", cause=type(error).__name__)
                    finally:
                        driver.terminate()
                        await connection.invalidate()
            await asyncio.sleep(RENEW_SECONDS)
