"""Putting an account together from its Matrix parts and its intake."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from bridge.config import Config
from bridge.core.ids import UserId
from bridge.matrix.account import Account
from bridge.matrix.client import Client
from bridge.matrix.connection import Connection
from bridge.matrix.credentials import BotCredentials, Credentials, LinkedCredentials
from bridge.matrix.direct import DirectChats
from bridge.matrix.generation import PublishedGeneration
from bridge.matrix.login import Login
from bridge.matrix.rosters import Rosters
from bridge.relay.accounts.admission import keys_of
from bridge.relay.accounts.devices import StoredDevice
from bridge.relay.accounts.restores import Restores
from bridge.relay.intake.batches import Intake, RoomRoles
from bridge.relay.intake.bot_roles import BotRoles
from bridge.relay.intake.linked_roles import LinkedRoles
from bridge.relay.intake.typists import Typists
from bridge.store import Database


@dataclass(frozen=True, slots=True)
class AccountBuilder:
    config: Config
    database: Database
    login: Login
    typists: Typists

    def bot(self) -> tuple[Account, Restores]:
        user = self.config.matrix.user_id
        client, store = self._client(user), StoredDevice(user, self.database)
        credentials = BotCredentials(self.config.matrix, self.login, store)
        restores = Restores(user, self.database, PublishedGeneration(client))
        return self._account(
            client, store, credentials, self.intake(user, restores.check)
        ), restores

    def linked(self, owner: UserId) -> Account:
        client, store = self._client(owner), StoredDevice(owner, self.database)
        return self._account(
            client, store, LinkedCredentials(self.login, store), self.intake(owner)
        )

    def intake(
        self, user: UserId, before_sync: Callable[[], Awaitable[None]] | None = None
    ) -> Intake:
        bot = self.config.matrix.user_id
        roles: RoomRoles = (
            BotRoles(bot, self.config.may_enrol) if user == bot else LinkedRoles(user, bot)
        )
        return Intake(user, self.database, roles, keys_of(self.config), self.typists, before_sync)

    def _client(self, user: UserId) -> Client:
        client = self.login.client()
        client.user_id, client.holds_lease = user, self.database.holds_lease
        return client

    def _account(
        self, client: Client, store: StoredDevice, credentials: Credentials, intake: Intake
    ) -> Account:
        bot, rosters, clock = self.config.matrix.user_id, Rosters(client), self.database.clock
        is_bot = client.user_id == bot
        direct = None if is_bot else DirectChats(client, rosters, bot, store.is_conversation)
        connection = Connection(client, credentials, store, intake, rosters, direct, clock)
        return Account(client, connection, rosters, direct)
