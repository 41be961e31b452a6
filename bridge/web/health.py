"""What a process says of itself: `/healthz`, `/readyz` and `/metrics`."""

import asyncio
import math
import time
from collections import Counter
from contextlib import suppress

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from bridge import metrics
from bridge.config import Config
from bridge.matrix.connection import State
from bridge.relay.accounts.running import Accounts
from bridge.store import Database, StoreUnavailable
from bridge.store.places import free_bytes

NO_DATABASE = "waiting for the database"
_QUEUE_QUERY_SECONDS = 2
_TICK_SECONDS = 0.5


class Health:
    """It outlives the parts that it reports on, which come and go with the database."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.parts: tuple[Database, Accounts] | None = None

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/healthz", self._healthz),
            web.get("/readyz", self._readyz),
            web.get("/metrics", self._metrics),
        ]

    async def watch_event_loop(self) -> None:
        while True:
            due = time.monotonic() + _TICK_SECONDS
            await asyncio.sleep(_TICK_SECONDS)
            metrics.LOOP_LAG.observe(max(0, time.monotonic() - due))

    @property
    def state(self) -> str:
        if self.parts is None:
            return NO_DATABASE
        database, accounts = self.parts
        return accounts.bot_state if database.is_working else NO_DATABASE

    async def _healthz(self, _: web.Request) -> web.Response:
        """Alive, whatever else is down: a restart would mend none of that."""
        return web.Response(text="ok\n")

    async def _readyz(self, _: web.Request) -> web.Response:
        state = self.state
        return web.Response(status=200 if state == State.SYNCING else 503, text=f"{state}\n")

    async def _metrics(self, _: web.Request) -> web.Response:
        metrics.READY.set(self.state == State.SYNCING)
        connections = [each.connection for each in self.parts[1].all()] if self.parts else []
        states = Counter(connection.state for connection in connections)
        for state in State:
            metrics.ACCOUNTS.labels(state).set(states[state])
        metrics.SYNC_LAG.set(max((each.seconds_since_sync for each in connections), default=0))
        free = free_bytes(self._config)
        metrics.DISK_FREE.set(math.nan if free is None else free)
        if self.parts:
            with suppress(StoreUnavailable, TimeoutError):
                async with asyncio.timeout(_QUEUE_QUERY_SECONDS):
                    await asyncio.shield(self._measure_queues(self.parts[0]))
        body = generate_latest(metrics.REGISTRY)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def _measure_queues(self, database: Database) -> None:
        async with database.transaction() as tx:
            queues = await tx.upkeep.queues()
        for name, (depth, oldest) in queues.items():
            metrics.QUEUE_DEPTH.labels(name).set(depth)
            age = (tx.now - oldest).total_seconds() if oldest else 0
            metrics.QUEUE_AGE.labels(name).set(age)
