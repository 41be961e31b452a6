"""The admin room, as its own account sees it. It never syncs, and holds no keys.

So the room is not encrypted: an encrypted message must be stored before it is sent, and this room
has to hear that nothing can be stored.
"""

import asyncio
from collections.abc import Mapping

import structlog
from nio import Api, RoomPreset

from bridge.config.models import Admin
from bridge.core.devices import Device
from bridge.core.ids import DeviceId, RoomId
from bridge.core.wire import Json, object_at, objects_at, text_at
from bridge.matrix.errors import Denied, MatrixError, SignedOut
from bridge.matrix.login import DEVICE_PREFIX, Login

log = structlog.get_logger()

_RECORD = "dailiao.admin_room"
_DEVICE = DeviceId(f"{DEVICE_PREFIX}ADMIN")
"""The same on every replica, since a transaction id holds for one device."""
_RIVALS_SECONDS = 1
_PRESENT = ("join", "invite")


class AdminRoom:
    def __init__(self, config: Admin, login: Login) -> None:
        assert config.user_id, "the config has an admin room"
        self._config = config
        self._login = login
        self._client = login.client(user=config.user_id)
        self._client.renew = self.sign_in

    async def sign_in(self, _refusal: SignedOut | None = None) -> str | None:
        """Raises `Denied`, with the key that is to blame."""
        token, password, user = (
            self._config.access_token,
            self._config.password,
            self._client.user_id,
        )
        key = "admin.access_token" if token else "admin.password"
        try:
            if token:
                device = await self._login.by_access_token(token.get_secret_value())
            else:
                assert password, "the config requires a password or an access token"
                secret = password.get_secret_value()
                device = await self._login.by_password(
                    Device(user, _DEVICE), secret, expiring=False
                )
        except Denied as refusal:
            raise Denied(f"the homeserver refuses {key} ({refusal})") from None
        if device.user != user:
            raise Denied(f"{key} signs in as {device.user}, and not as admin.user_id")
        self._client.access_token = device.access_token
        return device.access_token

    async def try_out(self) -> None:
        """Raises what `open` would, but makes no room."""
        await self.sign_in()
        room = RoomId(text_at(await self._client.account_data(_RECORD), "room"))
        _refuse_if_encrypted(await self._state_if_joined(room))

    async def open(self) -> tuple[RoomId, dict[str, int]]:
        """The room, made if need be and with just the operator's people, and what it was told."""
        if not self._client.access_token:
            await self.sign_in()
        record = await self._client.account_data(_RECORD)
        room = RoomId(text_at(record, "room"))
        if not (state := await self._state_if_joined(room)):
            record = await self._create(instead_of=room)
            room = RoomId(text_at(record, "room"))
            state = await self._state_if_joined(room)
        _refuse_if_encrypted(state)
        await self._set_members(room, state)
        told = object_at(record, "told")
        return room, {topic: until for topic, until in told.items() if isinstance(until, int)}

    async def send(self, room: RoomId, content: Json, transaction: str) -> None:
        await self._client.call(Api.room_send, room, "m.room.message", content, transaction)

    async def remember(self, room: RoomId, told: Mapping[str, int]) -> None:
        await self._client.set_account_data(_RECORD, {"room": room, "told": told})

    async def _state_if_joined(self, room: RoomId) -> list[Json]:
        joined = (await self._client.call(Api.joined_rooms)).get("joined_rooms", ())
        if room not in joined:
            return []
        return list(objects_at(await self._client.call(Api.room_get_state, room), "chunk"))

    async def _create(self, instead_of: RoomId) -> Json:
        """Gives the record. Of replicas that each make a room, one keeps theirs."""
        answer = await self._client.call(
            Api.room_create,
            name="dailiao admin",
            preset=RoomPreset.private_chat,
            power_level_override={"invite": 100},
        )
        made = RoomId(text_at(answer, "room_id"))
        record = await self._client.account_data(_RECORD)  # Making a room can take many seconds.
        if text_at(record, "room") == instead_of:
            await self.remember(made, {})
        await asyncio.sleep(_RIVALS_SECONDS)  # Of two that record at once, the later wins.
        record = await self._client.account_data(_RECORD)
        if text_at(record, "room") != made:
            await self._client.call(Api.room_leave, made)
        return record

    async def _set_members(self, room: RoomId, state: list[Json]) -> None:
        present = {
            text_at(event, "state_key")
            for event in state
            if text_at(event, "type") == "m.room.member"
            and text_at(event, "content", "membership") in _PRESENT
        }
        wanted = {self._client.user_id, *self._config.invite}
        for person in sorted(present - wanted):
            await self._client.call(Api.room_kick, room, person)
        for person in sorted(wanted - present):
            try:
                await self._client.call(Api.room_invite, room, person)
            except MatrixError as error:  # One who cannot be reached must not cost the others.
                log.warning("not invited to the admin room", person=person, cause=str(error))


def _refuse_if_encrypted(state: list[Json]) -> None:
    if any(text_at(event, "type") == "m.room.encryption" for event in state):
        raise Denied("the homeserver has encrypted the admin room, whose account holds no keys")
