"""The running accounts: the bot, and a device of each owner who has linked."""

import asyncio
import contextvars
from contextlib import suppress
from dataclasses import replace

import structlog

from bridge.config import Config
from bridge.core.clock import Clock
from bridge.core.devices import Device, Trust
from bridge.core.ids import UserId
from bridge.core.work import Converse
from bridge.matrix.account import Account
from bridge.matrix.connection import Connection, State
from bridge.matrix.credentials import BotCredentials, Credentials, LinkedCredentials, SignInError
from bridge.matrix.direct import DirectChats
from bridge.matrix.doorway import Doorway
from bridge.matrix.errors import MatrixError
from bridge.matrix.rosters import Rosters
from bridge.relay.devices import StoredDevice
from bridge.relay.intake import Intake, RoomRoles
from bridge.relay.linked_roles import LinkedRoles
from bridge.relay.notices import Notices
from bridge.relay.roles import Roles
from bridge.relay.sorting import Sorting
from bridge.store import Database, Transaction
from bridge.texts import Phrase

log = structlog.get_logger()

_FIRST_SYNC_SECONDS = 30


class Accounts:
    def __init__(
        self,
        config: Config,
        database: Database,
        doorway: Doorway,
        roles: Roles,
        sorting: Sorting,
        notices: Notices,
        clock: Clock,
    ) -> None:
        self._database, self._doorway, self._notices, self._clock = (
            database,
            doorway,
            notices,
            clock,
        )
        self._sorting = sorting
        self._bot_id = config.matrix.user_id
        store = StoredDevice(self._bot_id, database)
        self.bot = self._build(self._bot_id, BotCredentials(config.matrix, doorway, store), roles)
        self._linked: dict[UserId, tuple[Account, asyncio.Task[None]]] = {}
        self._tasks = asyncio.TaskGroup()

    @property
    def hears_commands(self) -> bool:
        """A bot that has stopped for good is not waited for."""
        return self.bot.connection.state in (State.SYNCING, State.STOPPED)

    def get(self, user: UserId) -> Account | None:
        if user == self._bot_id:
            return self.bot
        return self._linked[user][0] if user in self._linked else None

    async def run(self) -> None:
        async with self._tasks:
            async with self._database.transaction() as tx:
                for owner in await tx.accounts.linked():
                    self._start(owner)
            try:
                await self.bot.run()
            except SignInError as error:
                if not self.bot.connection.has_synced:
                    raise
                log.error("the bot was signed out, and has stopped", mend=str(error))
            await asyncio.Future()

    async def link(self, device: Device) -> bool:
        """Take on a device that has just signed in. False if its owner has left or linked since."""
        async with self._database.transaction() as tx:
            is_wanted = device.user not in self._linked and bool(await tx.owners.get(device.user))
            if is_wanted:
                await tx.accounts.save_device(replace(device, linked_at=self._clock()))
        if not is_wanted:
            await self._doorway.sign_out(device)
            return False
        account = self._start(device.user)
        # What comes before the first sync is history, so nobody is told "linked" until then.
        with suppress(TimeoutError, MatrixError):
            async with asyncio.timeout(_FIRST_SYNC_SECONDS):
                await account.caught_up()
        return True

    async def ask_for_verification(self, owner: UserId) -> bool:
        """Ask the owner's own clients to verify their linked device. False if it needs none."""
        account = self.get(owner)
        if account is None or not account.connection.has_synced:
            return False
        crypto = account.connection.crypto
        if crypto.trust is not Trust.UNSIGNED:
            return False
        with suppress(MatrixError):  # They can ask again, or begin from their side.
            await crypto.verification.request()
        return True

    async def sign_out(self, owner: UserId) -> None:
        """Stop an owner's device and delete it on the homeserver. `erase` must follow."""
        if running := self._linked.pop(owner, None):
            running[1].cancel()
            await asyncio.wait([running[1]])
        try:
            if device := await StoredDevice(owner, self._database).load_device():
                await self._doorway.sign_out(device)
        except MatrixError:
            if running:
                self._start(owner)
            raise

    async def erase(self, tx: Transaction, owner: UserId) -> None:
        await tx.accounts.remove(owner)
        await tx.tickets.revoke(owner)
        for conversation in await tx.inbox.waiting_for(owner):
            tx.wake(Converse(conversation))

    def _start(self, owner: UserId) -> Account:
        credentials = LinkedCredentials(self._doorway, StoredDevice(owner, self._database))
        account = self._build(
            owner, credentials, LinkedRoles(owner, self._bot_id, self._notices, self._clock)
        )
        task = self._tasks.create_task(self._run_linked(account), context=contextvars.Context())
        self._linked[owner] = account, task
        return account

    async def _run_linked(self, account: Account) -> None:
        try:
            await account.run()
        except SignInError as error:
            log.warning("a linked account has stopped", account=account.user, cause=str(error))
        try:
            async with self._database.transaction() as tx:
                await self.erase(tx, account.user)
                await self._notices.tell(tx, account.user, Phrase("link.signed_out"))
        except Exception:  # The next start finds the device signed out again.
            log.exception("a stopped account could not be erased")
        self._linked.pop(account.user, None)

    def _build(self, user: UserId, credentials: Credentials, roles: RoomRoles) -> Account:
        client, store = self._doorway.client(), StoredDevice(user, self._database)
        client.user_id = user
        rosters = Rosters(client)
        direct = None
        if user != self._bot_id:
            direct = DirectChats(client, rosters, self._bot_id, store.is_conversation)
        intake = Intake(user, self._database, roles, self._sorting, self._notices, self._clock)
        connection = Connection(client, credentials, store, intake, rosters, direct, self._clock)
        return Account(client, connection, rosters, direct)
