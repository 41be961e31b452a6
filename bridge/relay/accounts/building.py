"""Putting an account together from its Matrix parts and its intake."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from bridge.config import Config
from bridge.core.devices import Device
from bridge.core.events import Signal
from bridge.core.ids import RoomId, UserId
from bridge.matrix.account import Account
from bridge.matrix.client import Client
from bridge.matrix.connection import Connection
from bridge.matrix.credentials import BotCredentials, Credentials, LinkedCredentials
from bridge.matrix.direct import DirectChats
from bridge.matrix.homeservers import Homeservers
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
    homeservers: Homeservers
    typists: Typists
    on_signal: Callable[[UserId, RoomId, Signal], None]

    def bot(self) -> tuple[Account, Restores]:
        user, login = self.config.matrix.user_id, self.homeservers.own
        client = login.client(user=user)
        restores = Restores(self.database, client)
        return self._account(login, client, self.intake(user, restores.check)), restores

    def linked(self, device: Device) -> Account:
        login = self.homeservers.of(device)
        return self._account(login, login.client_of(device), self.intake(device.user))

    def intake(
        self, user: UserId, before_sync: Callable[[], Awaitable[None]] | None = None
    ) -> Intake:
        bot = self.config.matrix.user_id
        roles: RoomRoles = BotRoles(self.config) if user == bot else LinkedRoles(user, bot)
        keys = keys_of(self.config)
        return Intake(user, self.database, roles, keys, self.typists, before_sync, self.on_signal)

    def _account(self, login: Login, client: Client, intake: Intake) -> Account:
        bot, clock = self.config.matrix.user_id, self.database.clock
        store, rosters = StoredDevice(client.user_id, self.database), Rosters(client)
        client.holds_lease = self.database.holds_lease
        credentials: Credentials
        if client.user_id == bot:
            credentials, direct = BotCredentials(self.config.matrix, login, store), None
        else:
            credentials = LinkedCredentials(login, store)
            direct = DirectChats(client, rosters, bot, store.is_conversation)
        return Account(Connection(client, credentials, store, intake, rosters, direct, clock))
