"""Putting an account together from its Matrix parts and its intake."""

from collections.abc import Awaitable, Callable

from bridge.config import Config
from bridge.core.clock import Clock
from bridge.core.ids import UserId
from bridge.matrix.account import Account
from bridge.matrix.client import Client
from bridge.matrix.connection import Connection
from bridge.matrix.credentials import BotCredentials, Credentials, LinkedCredentials
from bridge.matrix.direct import DirectChats
from bridge.matrix.generation import PublishedGeneration
from bridge.matrix.login import Login
from bridge.matrix.rosters import Rosters
from bridge.relay.accounts.devices import StoredDevice
from bridge.relay.accounts.restores import Restores
from bridge.relay.intake.batches import Intake, RoomRoles
from bridge.relay.intake.events import Sorting
from bridge.relay.intake.linked_roles import LinkedRoles
from bridge.relay.notices.queue import Notices
from bridge.store import Database


class AccountBuilder:
    def __init__(
        self,
        config: Config,
        database: Database,
        login: Login,
        sorting: Sorting,
        notices: Notices,
        clock: Clock,
    ) -> None:
        self._matrix = config.matrix
        self._database = database
        self._login = login
        self._sorting = sorting
        self._notices = notices
        self._clock = clock

    def bot(self, roles: RoomRoles) -> tuple[Account, Restores]:
        user = self._matrix.user_id
        client, store = self._client(user), StoredDevice(user, self._database)
        credentials = BotCredentials(self._matrix, self._login, store)
        restores = Restores(user, self._database, PublishedGeneration(client), self._clock)
        return self._account(client, store, credentials, roles, restores.check), restores

    def linked(self, owner: UserId) -> Account:
        client, store = self._client(owner), StoredDevice(owner, self._database)
        roles = LinkedRoles(owner, self._matrix.user_id, self._notices, self._clock)
        return self._account(client, store, LinkedCredentials(self._login, store), roles)

    def _client(self, user: UserId) -> Client:
        client = self._login.client()
        client.user_id, client.holds_lease = user, self._database.holds_lease
        return client

    def _account(
        self,
        client: Client,
        store: StoredDevice,
        credentials: Credentials,
        roles: RoomRoles,
        before_sync: Callable[[], Awaitable[None]] | None = None,
    ) -> Account:
        user, bot, rosters = UserId(client.user_id), self._matrix.user_id, Rosters(client)
        direct = None if user == bot else DirectChats(client, rosters, bot, store.is_conversation)
        intake = Intake(
            user, self._database, roles, self._sorting, self._notices, self._clock, before_sync
        )
        connection = Connection(client, credentials, store, intake, rosters, direct, self._clock)
        return Account(client, connection, rosters, direct)
