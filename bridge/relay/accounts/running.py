"""The accounts that run in this process: the bot, and a device of each owner who has linked."""

import asyncio
import contextvars
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import structlog

from bridge import troubles
from bridge.core.devices import Device
from bridge.core.ids import DeviceId, UserId
from bridge.matrix.account import Account
from bridge.matrix.connection import State
from bridge.matrix.credentials import SignInError
from bridge.relay.accounts import leases
from bridge.store import Database, StoreUnavailable
from bridge.texts import Phrase

log = structlog.get_logger()

_ROUND_SECONDS = 1.0
_POLL_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class _Running:
    account: Account
    device: DeviceId
    task: asyncio.Task[None]


@dataclass(eq=False)
class Accounts:
    database: Database
    bot: Account
    build: Callable[[Device], Account]
    signed_out: Callable[[UserId, DeviceId], Awaitable[None]]
    stopped: Callable[[UserId], None]
    holds_bot: bool = False
    _linked: dict[UserId, _Running] = field(default_factory=dict)
    _in_use: Counter[UserId] = field(default_factory=Counter)
    _tasks: asyncio.TaskGroup = field(default_factory=asyncio.TaskGroup)
    _one_round: asyncio.Lock = field(default_factory=asyncio.Lock)

    def get(self, user: UserId) -> Account | None:
        """None unless it runs here."""
        if user == self.bot.user:
            return self.bot if self.holds_bot else None
        return self._linked[user].account if user in self._linked else None

    def all(self) -> list[Account]:
        return [self.bot] * self.holds_bot + [each.account for each in self._linked.values()]

    @contextmanager
    def using(self, user: UserId) -> Iterator[None]:
        """Keep an account from moving to another replica meanwhile."""
        self._in_use[user] += 1
        try:
            yield
        finally:
            self._in_use -= Counter([user])

    @property
    def bot_state(self) -> str:
        """On whichever replica it runs."""
        if self.holds_bot or self.database.replica is None:
            return self.bot.connection.state
        return self.database.replica.bot_state or State.CONNECTING

    @property
    def hears_commands(self) -> bool:
        return self.bot_state == State.SYNCING

    async def commands_heard(self) -> None:
        while not self.hears_commands:  # noqa: ASYNC110 (the bot may be on another replica)
            await asyncio.sleep(_POLL_SECONDS)

    async def run(self) -> None:
        async with self._tasks:
            while True:
                with suppress(StoreUnavailable):
                    await self.reconcile()
                await asyncio.sleep(_ROUND_SECONDS)

    async def reconcile(self) -> None:
        """Run exactly the accounts that the store gives this process."""
        async with self._one_round:
            holding = await leases.holding(self.database)
            for owner, running in list(self._linked.items()):
                if holding.linked.get(owner) != running.device or running.task.done():
                    await self._stop(owner)
            new = await self._devices([each for each in holding.linked if each not in self._linked])
            has_gained = bool(new) or holding.has_bot != self.holds_bot
            if holding.has_bot and not self.holds_bot:
                self.holds_bot = True
                self._tasks.create_task(self._run_bot(), context=contextvars.Context())
            for device in new:
                account = self.build(device)
                work = self._run_linked(account, device.id)
                task = self._tasks.create_task(work, context=contextvars.Context())
                self._linked[device.user] = _Running(account, device.id, task)
            if has_gained:
                self.database.sweep_soon()
            await self._give_up(holding.surplus)

    async def _devices(self, owners: list[UserId]) -> list[Device]:
        if not owners:
            return []
        async with self.database.transaction() as tx:
            devices = [await tx.accounts.device_without_tokens(owner) for owner in owners]
        return [device for device in devices if device]

    async def _give_up(self, count: int) -> None:
        for owner in list(self._linked):
            connection = self._linked[owner].account.connection
            is_idle = connection.is_caught_up and not self._in_use[owner]
            if count and is_idle and not connection.crypto.verification.is_under_way:
                count -= 1
                await self._stop(owner)
                await leases.release(self.database, owner)

    async def _stop(self, owner: UserId) -> None:
        task = self._linked.pop(owner).task
        task.cancel()
        await asyncio.wait([task])
        self.stopped(owner)

    async def _run_bot(self) -> None:
        try:
            await self.bot.run()
        except SignInError as error:
            if not (self.bot.connection.has_synced or await self._has_synced_elsewhere()):
                raise
            log.error("the bot was signed out, and has stopped", mend=str(error))
            troubles.note("signed_out", Phrase("admin.signed_out"))

    async def _has_synced_elsewhere(self) -> bool:
        """If so, exiting would only pass the bot on, and end each replica in turn."""
        async with self.database.transaction() as tx:
            cursor = await tx.accounts.cursor(self.bot.user)
        return self.database.replica is not None and cursor is not None

    async def _run_linked(self, account: Account, device: DeviceId) -> None:
        await self.commands_heard()  # By then the bot has found out if the store was restored.
        try:
            await account.run()
        except SignInError as error:
            log.warning("a linked account has stopped", account=account.user, cause=str(error))
        with suppress(StoreUnavailable):  # Then it is started again, and stops again.
            await self.signed_out(account.user, device)
