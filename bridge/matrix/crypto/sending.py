"""Encrypting for a room, once every member can read it.

Our own room keys live in memory only: a restart begins new ones, so no key is used twice.
"""

import json

from nio.crypto import OlmDevice, OutboundGroupSession

from bridge.core.events import ON_BEHALF_OF
from bridge.core.ids import DeviceId, RoomId, UserId
from bridge.core.rooms import Roster
from bridge.core.wire import Json
from bridge.matrix.crypto.olm import MEGOLM, Olm
from bridge.matrix.crypto.peers import Peers
from bridge.matrix.errors import Unreachable


class Sender:
    def __init__(self, olm: Olm, peers: Peers) -> None:
        self._olm = olm
        self._peers = peers
        self._sessions: dict[RoomId, OutboundGroupSession] = {}

    async def encrypt(self, room: RoomId, roster: Roster, kind: str, content: Json) -> Json:
        """The content of an `m.room.encrypted`. Raises rather than make what cannot be read."""
        devices = await self._peers.devices_of(roster.members)
        session = self._session_for(room, devices)
        await self._share(room, session, devices)
        lacking = {device.user_id for device in devices} & roster.joined
        lacking -= {user for user, _ in session.users_shared_with} | {self._olm.user_id}
        if lacking - {content.get(ON_BEHALF_OF)}:  # A reply is for the visitor to read.
            raise Unreachable("no device of a member can be given the room key")
        session.mark_as_shared()
        plain = json.dumps({"type": kind, "content": content, "room_id": room})
        return {
            "algorithm": MEGOLM,
            "ciphertext": session.encrypt(plain),
            "session_id": session.id,
            "sender_key": self._olm.curve25519,
            "device_id": self._olm.device_id,
        }

    async def send_to_device(
        self, user: UserId, device: DeviceId, kind: str, content: Json
    ) -> None:
        wanted = [each for each in await self._peers.devices_of([user]) if each.id == device]
        if not (reached := await self._peers.reach(wanted)):
            raise Unreachable("the device is unknown, or has no one-time key left")
        await self._peers.send_encrypted(reached, kind, content)

    async def has_keys(self, user: UserId) -> bool:
        return bool(await self._peers.devices_of([user]))

    def _session_for(self, room: RoomId, devices: list[OlmDevice]) -> OutboundGroupSession:
        """A key is retired after 100 messages or a week, or when a device that has it goes."""
        session = self._sessions.get(room)
        if session is None or session.expired or session.users_shared_with - _names(devices):
            session = self._sessions[room] = OutboundGroupSession()
        return session

    async def _share(
        self, room: RoomId, session: OutboundGroupSession, devices: list[OlmDevice]
    ) -> None:
        due = [each for each in devices if not _names([each]) <= session.users_shared_with]
        reached = await self._peers.reach(due)
        key = {
            "algorithm": MEGOLM,
            "room_id": room,
            "session_id": session.id,
            "session_key": session.session_key,
        }
        try:
            await self._peers.send_encrypted(reached, "m.room_key", key)
        except BaseException:
            del self._sessions[room]  # Nobody knows who has it now.
            raise
        session.users_shared_with |= _names(reached)


def _names(devices: list[OlmDevice]) -> set[tuple[str, str]]:
    return {(device.user_id, device.curve25519) for device in devices}
