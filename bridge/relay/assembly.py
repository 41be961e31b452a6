"""Putting an account together from its Matrix parts and its intake."""

from bridge.config import Config
from bridge.core.clock import Clock
from bridge.core.ids import UserId
from bridge.matrix.account import Account
from bridge.matrix.connection import Connection
from bridge.matrix.credentials import BotCredentials, Credentials, LinkedCredentials
from bridge.matrix.direct import DirectChats
from bridge.matrix.doorway import Doorway
from bridge.matrix.rosters import Rosters
from bridge.relay.devices import StoredDevice
from bridge.relay.intake import Intake, RoomRoles
from bridge.relay.linked_roles import LinkedRoles
from bridge.relay.notices import Notices
from bridge.relay.sorting import Sorting
from bridge.store import Database


class Assembly:
    def __init__(
        self,
        config: Config,
        database: Database,
        doorway: Doorway,
        sorting: Sorting,
        notices: Notices,
        clock: Clock,
    ) -> None:
        self._matrix = config.matrix
        self._database = database
        self._doorway = doorway
        self._sorting = sorting
        self._notices = notices
        self._clock = clock

    def bot(self, roles: RoomRoles) -> Account:
        store = StoredDevice(self._matrix.user_id, self._database)
        credentials = BotCredentials(self._matrix, self._doorway, store)
        return self._account(self._matrix.user_id, store, credentials, roles)

    def linked(self, owner: UserId) -> Account:
        store = StoredDevice(owner, self._database)
        roles = LinkedRoles(owner, self._matrix.user_id, self._notices, self._clock)
        return self._account(owner, store, LinkedCredentials(self._doorway, store), roles)

    def _account(
        self, user: UserId, store: StoredDevice, credentials: Credentials, roles: RoomRoles
    ) -> Account:
        bot, client = self._matrix.user_id, self._doorway.client()
        client.user_id, client.may_speak = user, self._database.holds_lease
        rosters = Rosters(client)
        direct = None if user == bot else DirectChats(client, rosters, bot, store.is_conversation)
        intake = Intake(user, self._database, roles, self._sorting, self._notices, self._clock)
        connection = Connection(client, credentials, store, intake, rosters, direct, self._clock)
        return Account(client, connection, rosters, direct)
