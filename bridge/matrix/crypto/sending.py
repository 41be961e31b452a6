"""Encrypting for a room, once those for whom a message is meant can read it.

A reply is meant for the visitor. If the server of another member gives out no keys, such as the
owner's, the message goes anyway, and that member is *owed* the key until their server is back.

The keys that we encrypt with live in memory only: a restart begins new ones, so none is used twice.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TypeVar

from nio.crypto import OlmDevice
from vodozemac import GroupSession

from bridge.core.clock import Clock
from bridge.core.events import ON_BEHALF_OF
from bridge.core.ids import DeviceId, RoomId, UserId
from bridge.core.rooms import Roster
from bridge.core.vault import Vault
from bridge.core.wire import Json
from bridge.matrix.crypto.olm import MEGOLM, Olm
from bridge.matrix.crypto.peers import Flush, NoKeys, Peers
from bridge.matrix.crypto.records import MEGABYTE, Records, name_for
from bridge.matrix.crypto.withheld import NO_OLM, WITHHELD, WithheldKeys
from bridge.matrix.errors import Denied, Unreachable

Result = TypeVar("Result")

MOST_MEMBERS = 50
"""Each costs a request to their server. A portal may have any number of "services"."""
_LONGEST_USE = timedelta(days=7)
_MOST_MESSAGES = 100
_OWED_FOR = timedelta(days=30)


@dataclass(slots=True)
class _RoomKey:
    made_at: datetime
    session: GroupSession = field(default_factory=GroupSession)
    holders: set[tuple[str, str]] = field(default_factory=set)
    """The devices that have it: each one's user and Curve25519 key."""
    owed_to: set[UserId] = field(default_factory=set)

    def is_worn(self, roster: Roster, now: datetime) -> bool:
        """A room may ask for new keys more often than is usual."""
        age = abs(now - self.made_at)
        return (
            age >= _LONGEST_USE
            or 0 < roster.rotation_millis <= age / timedelta(milliseconds=1)
            or self.session.message_index >= _MOST_MESSAGES
            or 0 < roster.rotation_messages <= self.session.message_index
        )

    def for_sharing(self, room: RoomId) -> Json:
        """It opens the next message and those after it."""
        return {
            "algorithm": MEGOLM,
            "room_id": room,
            "session_id": self.session.session_id,
            "session_key": self.session.session_key.to_base64(),
        }


class Sender:
    def __init__(
        self,
        olm: Olm,
        peers: Peers,
        withheld: WithheldKeys,
        vault: Vault,
        flush: Flush,
        clock: Clock,
    ) -> None:
        self._olm, self._peers, self._withheld = olm, peers, withheld
        self._flush, self._clock = flush, clock
        self._keys: dict[RoomId, _RoomKey] = {}
        self._owed = Records(vault, "owed:", clock, 8 * MEGABYTE, _OWED_FOR)

    async def encrypt(self, room: RoomId, roster: Roster, kind: str, content: Json) -> Json:
        """The content of an `m.room.encrypted`. Raises rather than make what cannot be read."""
        if len(roster.members) > MOST_MEMBERS:
            raise Denied("the room has too many members to encrypt for")
        readers = roster.joined - {self._olm.user_id, content.get(ON_BEHALF_OF)}
        # Nobody waits a second time for a member who is owed a key already.
        asked = [user for user in roster.members if user in readers or not self._is_owed(user)]
        lists = await _for_each(asked, self._peers.devices_of, needed=readers)
        key = self._key_for(room, roster, [each for listed in lists.values() for each in listed])
        due = {user: [d for d in lists[user] if _name(d) not in key.holders] for user in lists}
        reached = await _for_each(due, lambda user: self._reach(user, due[user]), needed=readers)
        await self._share(room, key, [each for listed in reached.values() for each in listed])
        if {user for user in readers if lists[user]} - {user for user, _ in key.holders}:
            raise Unreachable("no device of a member can be given the room key")
        if absent := roster.members - reached.keys():
            await self._owe(room, key, absent)
        plain = json.dumps({"type": kind, "content": content, "room_id": room})
        return {
            "algorithm": MEGOLM,
            "ciphertext": key.session.encrypt(plain.encode()).to_base64(),
            "session_id": key.session.session_id,
            "sender_key": self._olm.curve25519,
            "device_id": self._olm.device_id,
        }

    async def send_to_device(
        self, user: UserId, device: DeviceId, kind: str, content: Json
    ) -> None:
        wanted = [each for each in await self._peers.devices_of(user) if each.id == device]
        if not (reached := await self._peers.reach(user, wanted)):
            raise Unreachable("the device is unknown, or has no one-time key left")
        await self._peers.send_encrypted(reached, kind, content)

    async def has_keys(self, user: UserId) -> bool:
        return bool(await self._peers.devices_of(user))

    def owed_users(self) -> set[UserId]:
        return set(map(UserId, self._owed.users()))

    async def send_owed(self, user: UserId) -> None:
        """Raises `NoKeys` while their server is still away."""
        reached = await self._reach(user, await self._peers.devices_of(user))
        for name in self._owed.names_of(user):
            if owed := self._owed.get(name):
                # The key is retired, since its list of holders would lack these devices.
                self._keys.pop(owed["key"]["room_id"], None)
                await self._peers.send_encrypted(reached, "m.room_key", owed["key"])
                self._owed.erase(name)

    def prune(self) -> None:
        self._owed.prune()
        now = self._clock()
        self._keys = {room: k for room, k in self._keys.items() if not k.is_worn(Roster(), now)}

    def _key_for(self, room: RoomId, roster: Roster, devices: list[OlmDevice]) -> _RoomKey:
        """A key is also retired when someone who has it, or is owed it, goes."""
        key, now = self._keys.get(room), self._clock()
        if (
            key is None
            or key.is_worn(roster, now)
            or key.holders - set(map(_name, devices))
            or key.owed_to - roster.members
        ):
            key = self._keys[room] = _RoomKey(now)
        return key

    async def _reach(self, user: UserId, devices: list[OlmDevice]) -> list[OlmDevice]:
        """A device that cannot be reached is told so, and can then open a session from its side."""
        reached = await self._peers.reach(user, devices)
        for device in reached:
            self._withheld.mark_reached(device)
        names = set(map(_name, reached))
        untold = [d for d in devices if _name(d) not in names and not self._withheld.is_told(d)]
        why = {"algorithm": MEGOLM, "code": NO_OLM, "sender_key": self._olm.curve25519}
        await self._peers.send_plain(untold, WITHHELD, why)
        for device in untold:
            self._withheld.mark_told(device)
        return reached

    async def _share(self, room: RoomId, key: _RoomKey, devices: list[OlmDevice]) -> None:
        try:
            await self._peers.send_encrypted(devices, "m.room_key", key.for_sharing(room))
        except BaseException:
            self._keys.pop(room, None)  # Nobody knows who has it now.
            raise
        key.holders.update(map(_name, devices))

    def _is_owed(self, user: UserId) -> bool:
        return bool(self._owed.names_of(user))

    async def _owe(self, room: RoomId, key: _RoomKey, users: Collection[UserId]) -> None:
        key.owed_to.update(users)
        for user in users:
            name = name_for(user, key.session.session_id)
            if self._owed.get(name) is None:  # Otherwise the stored key opens this message too.
                self._owed.put(name, user, {"key": key.for_sharing(room)})
        await self._flush()


async def _for_each(
    users: Collection[UserId],
    ask: Callable[[UserId], Awaitable[Result]],
    needed: Collection[UserId],
) -> dict[UserId, Result]:
    """Ask about all at once. Those whose server is away are left out, unless they are needed."""
    answers = await asyncio.gather(*map(ask, users), return_exceptions=True)
    results = {}
    for user, answer in zip(users, answers, strict=True):
        if not isinstance(answer, BaseException):
            results[user] = answer
        elif user in needed or not isinstance(answer, NoKeys):
            raise answer
    return results


def _name(device: OlmDevice) -> tuple[str, str]:
    return device.user_id, device.curve25519
