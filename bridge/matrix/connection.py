"""An account's sync loop.

sign in ─► publish keys ─► sync ─► commit ─┐      The next sync acknowledges the last one's
   ▲                        ▲──────────────┘      to-device messages, so it waits for the commit.
   └── back off ◄── any failure
"""

import asyncio
import math
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import Any, NoReturn, Protocol

import structlog

from bridge import metrics
from bridge.core.backoff import backoff
from bridge.core.clock import Clock
from bridge.core.devices import Device
from bridge.core.events import Batch
from bridge.core.failures import PassingFault
from bridge.core.vault import Vault
from bridge.core.wire import Json
from bridge.matrix.backlogs import Backlogs
from bridge.matrix.client import Client
from bridge.matrix.credentials import Credentials, DeviceStore, Loss, SignInError
from bridge.matrix.crypto.machine import LostKeys, Machine
from bridge.matrix.crypto.verification import Cancelled
from bridge.matrix.direct import DirectChats
from bridge.matrix.errors import MatrixError, SignedOut, Unreachable
from bridge.matrix.gaps import Gaps
from bridge.matrix.rosters import Rosters
from bridge.matrix.stalls import last_stall
from bridge.matrix.sync import Sync
from bridge.matrix.sync_requests import SyncRequests, SyncTimes

log = structlog.get_logger()

_LAG_SECONDS = 2.0
"""While a sync takes longer than this to store, an owner's command may be waiting behind it."""
_REFRESH_SECONDS = 10
"""A sync that waits for nothing and takes longer than this has probably met a dead connection."""


class Listener(Protocol):
    async def load_cursor(self) -> str | None:
        """Called after each sign-in, before the first sync."""

    async def receive(self, batch: Batch) -> None:
        """Commit the batch with its cursor. If this raises, the batch comes again."""

    async def show_emoji(self, emoji: Sequence[tuple[str, str]] | Cancelled) -> None: ...


class State(StrEnum):
    CONNECTING = "connecting"
    SYNCING = "syncing"
    LAGGING = "lagging"
    RETRYING = "retrying"
    STOPPED = "stopped"


@dataclass(eq=False)
class Connection:
    client: Client
    credentials: Credentials
    store: DeviceStore
    listener: Listener
    rosters: Rosters
    direct: DirectChats | None
    clock: Clock

    def __post_init__(self) -> None:
        self.state = State.CONNECTING
        self.has_synced = False
        self.last_sync = SyncTimes()
        self.gaps = Gaps(Vault())
        self._requests = SyncRequests(self.client)
        self._failures = 0
        self._synced_at = time.monotonic()
        self._wanted_since = -math.inf
        self._long_poll: asyncio.Timeout | None = None
        self._progress = asyncio.Event()
        self._crypto: Machine | None = None
        self._is_settled = asyncio.Event()
        self._needs_upkeep = asyncio.Event()
        self.client.renew = self.credentials.renew

    @property
    def is_caught_up(self) -> bool:
        """Whether the store has every event that the homeserver had a moment ago, bar gaps."""
        return self.state is State.SYNCING

    @property
    def seconds_since_sync(self) -> float:
        return time.monotonic() - self._synced_at

    async def caught_up(self) -> None:
        await self._is_settled.wait()
        if self.state is State.STOPPED:
            raise SignedOut(keeps_device=False)

    async def refresh(self, since: float) -> None:
        """Wait until a sync that was asked for after `since` is stored.

        A long poll that says nothing may be quiet or dead, so it is cut short.
        """
        while self.last_sync.asked_at < since:
            if self.state is State.STOPPED:
                raise SignedOut(keeps_device=False)
            self._wanted_since = max(self._wanted_since, since)
            self._end_long_poll()
            await self._progress.wait()

    @property
    def crypto(self) -> Machine:
        if self._crypto is None:
            raise Unreachable("not signed in yet")
        return self._crypto

    async def run(self, beside: Callable[[], Coroutine[Any, Any, None]]) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(beside())
                tasks.create_task(self._keep_up_crypto())
                await self._stay_connected(tasks)
        except* SignInError as refusals:
            raise refusals.exceptions[0] from None
        finally:
            self.client.stop_renewing()
            self._enter(State.STOPPED)
            self._report_progress()

    async def _stay_connected(self, tasks: asyncio.TaskGroup) -> None:
        loss = None
        while True:
            requested = None
            try:
                device = await self.credentials.device(loss)
                self.client.access_token, loss = device.access_token, None
                if self._crypto is None or self._crypto.device.id != device.id:
                    self._crypto = await self._start_crypto(device)
                await self._keep_syncing(tasks)
            except SignInError:
                raise
            except LostKeys:
                loss = Loss.KEYS
            except MatrixError as error:
                log.warning("sync failed", account=self.client.user_id, cause=str(error))
                if isinstance(error, SignedOut):
                    loss = Loss.TOKEN if error.keeps_device else Loss.DEVICE
                requested = error.wait if isinstance(error, Unreachable) else None
            except PassingFault as error:
                log.warning(
                    "sync could not be stored", account=self.client.user_id, cause=str(error)
                )
            except Exception:
                log.exception("sync could not be stored", account=self.client.user_id)
            self._enter(State.RETRYING)
            metrics.RECONNECTS.labels("homeserver").inc()
            self._failures += 1
            await asyncio.sleep(max(requested or 0, backoff(self._failures, longest=15)))

    async def _start_crypto(self, device: Device) -> Machine:
        vault = await self.store.load_vault()
        flush = partial(self.store.save_vault, device.id, vault)
        crypto = Machine(device, self.client, vault, flush, self.listener.show_emoji, self.clock)
        await crypto.publish()
        await self.credentials.cross_sign(crypto.identity)
        await crypto.refresh_trust()
        self.gaps = Gaps(vault)
        return crypto

    async def _keep_syncing(self, tasks: asyncio.TaskGroup) -> NoReturn:
        backlogs = Backlogs(
            self.client,
            self.rosters,
            self.direct,
            self.gaps,
            self.clock,
            tasks,
            self._end_long_poll,
        )
        sync = Sync(self.rosters, self.crypto, backlogs, self.direct)
        cursor = await self.listener.load_cursor()
        with closing(backlogs):
            backlogs.resume(cursor)
            while True:
                cursor, self._failures = await self._sync_once(sync, cursor), 0

    async def _sync_once(self, sync: Sync, cursor: str | None) -> str:
        heard_at = self.last_sync.answered_at
        was_busy = time.monotonic() - heard_at > _LAG_SECONDS
        times, answer = await self._fetch(cursor, may_wait=not sync.backlogs.has_progress)
        # An answer may have waited in its socket, and then its events are older than they say.
        if cursor and last_stall() > times.asked_at:
            times, answer = await self._fetch(cursor, may_wait=False)
        is_late = was_busy or last_stall() > heard_at - _LAG_SECONDS
        was_caught_up = self.is_caught_up
        lag = asyncio.get_running_loop().call_later(_LAG_SECONDS, self._enter, State.LAGGING)
        try:
            batch = await sync.read(answer, cursor, is_late=is_late)
            await self.listener.receive(batch)
        finally:
            lag.cancel()
        self.crypto.committed()
        self.gaps.committed()
        self.has_synced, self.last_sync, self._synced_at = True, times, time.monotonic()
        self._needs_upkeep.set()
        self._report_progress()
        # An account that fell behind needs one more sync to learn what happened meanwhile.
        if self.is_caught_up == was_caught_up:
            self._enter(State.SYNCING)
        return batch.cursor

    async def _fetch(self, cursor: str | None, *, may_wait: bool) -> tuple[SyncTimes, Json]:
        is_wanted = self.last_sync.asked_at < self._wanted_since
        if cursor and may_wait and self.is_caught_up and not is_wanted:
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout(None) as self._long_poll:
                        return await self._requests.wait_for_news(cursor)
            finally:
                self._long_poll = None
        return await self._requests.catch_up(
            cursor, _REFRESH_SECONDS if self.is_caught_up else None
        )

    def _end_long_poll(self) -> None:
        if self._long_poll:
            self._long_poll.reschedule(0)
            self._long_poll = None

    def _report_progress(self) -> None:
        self._progress.set()
        self._progress.clear()

    async def _keep_up_crypto(self) -> None:
        """This runs beside the sync loop, since it may wait for other homeservers."""
        while await self._needs_upkeep.wait():
            self._needs_upkeep.clear()
            try:
                await self.crypto.run_upkeep()
            except (MatrixError, PassingFault) as error:  # The next sync brings another chance.
                log.warning("encryption upkeep failed", cause=str(error))
            except Exception:
                log.exception("encryption upkeep failed")

    def _enter(self, state: State) -> None:
        if state is not self.state:
            log.info("connection changed", account=self.client.user_id, state=state)
        self.state = state
        if state in (State.SYNCING, State.STOPPED):
            self._is_settled.set()
        else:
            self._is_settled.clear()
