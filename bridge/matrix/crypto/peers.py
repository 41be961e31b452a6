"""Other people's devices: who has which, and getting an Olm message to them."""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from urllib.parse import quote
from uuid import uuid4

from nio.crypto import OlmDevice

from bridge.core.ids import UserId, server_of
from bridge.core.wire import Json, object_at, text_at
from bridge.matrix.client import Client
from bridge.matrix.crypto.olm import Olm
from bridge.matrix.crypto.signatures import is_signed
from bridge.matrix.errors import Unreachable

Flush = Callable[[], Awaitable[None]]
"""Saves the vault. Call it before sending anything that depends on the changes."""

_DEVICES_PER_REQUEST = 20


class Peers:
    """The lists are fetched afresh after a restart, so no change can have been missed."""

    def __init__(self, client: Client, olm: Olm, flush: Flush) -> None:
        self._client = client
        self._olm = olm
        self._flush = flush
        self._devices: dict[UserId, list[OlmDevice]] = {}
        self._changes: Counter[UserId] = Counter()

    def forget(self, user: UserId) -> None:
        self._devices.pop(user, None)
        self._changes[user] += 1

    async def devices_of(self, users: Collection[UserId]) -> list[OlmDevice]:
        lists = {user: self._devices[user] for user in users if user in self._devices}
        if unknown := {user: self._changes[user] for user in users if user not in lists}:
            query: Json = {"device_keys": {user: [] for user in unknown}}
            answer = await self._client.request("POST", "/keys/query", query)
            _require_servers(answer, unknown)
            for user, changes in unknown.items():
                lists[user] = self._parse(user, object_at(answer, "device_keys", user))
                if changes == self._changes[user]:  # Otherwise the list may be stale.
                    self._devices[user] = lists[user]
        return [device for devices in lists.values() for device in devices]

    async def connect(self, devices: Collection[OlmDevice]) -> None:
        """Open a new Olm session with each device that has a one-time key left."""
        if not devices:
            return
        wanted = _by_device((device, "signed_curve25519") for device in devices)
        answer = await self._client.request("POST", "/keys/claim", {"one_time_keys": wanted})
        for device in devices:
            for key in object_at(answer, "one_time_keys", device.user_id, device.id).values():
                if is_signed(object_at(key), device.user_id, device.id, device.ed25519):
                    with suppress(ValueError):
                        self._olm.connect(device, text_at(key, "key"))
        _require_servers(answer, [device.user_id for device in devices])

    async def reach(self, devices: list[OlmDevice]) -> list[OlmDevice]:
        """Open the Olm sessions that are needed. Returns the devices that have one."""
        await self.connect([each for each in devices if not self._olm.has_fresh_session(each)])
        return [each for each in devices if self._olm.has_session(each)]

    async def send_encrypted(self, devices: list[OlmDevice], kind: str, content: Json) -> None:
        """Send an event of any type to devices that have an Olm session."""
        for start in range(0, len(devices), _DEVICES_PER_REQUEST):
            some = devices[start : start + _DEVICES_PER_REQUEST]
            messages = _by_device(
                (each, self._olm.encrypt_for(each, kind, content)) for each in some
            )
            await self._flush()
            await self.send("m.room.encrypted", messages)

    async def send(self, kind: str, messages: Json) -> None:
        path = f"/sendToDevice/{quote(kind)}/{uuid4().hex}"
        await self._client.request("PUT", path, {"messages": messages})

    def _parse(self, user: UserId, listed: Json) -> list[OlmDevice]:
        devices = []
        for device, keys in listed.items():
            ed25519 = text_at(keys, "keys", f"ed25519:{device}")
            curve25519 = text_at(keys, "keys", f"curve25519:{device}")
            is_genuine = (text_at(keys, "user_id"), text_at(keys, "device_id")) == (user, device)
            is_ours = (user, device) == (self._olm.user_id, self._olm.device_id)
            if is_genuine and not is_ours and is_signed(keys, user, device, ed25519):
                public = {"ed25519": ed25519, "curve25519": curve25519}
                devices.append(OlmDevice(user, device, public))
        return devices


def _by_device(entries: Iterable[tuple[OlmDevice, object]]) -> Json:
    nested: Json = defaultdict(dict)
    for device, value in entries:
        nested[device.user_id][device.id] = value
    return nested


def _require_servers(answer: Json, users: Iterable[UserId]) -> None:
    if any(server_of(user) in object_at(answer, "failures") for user in users):
        raise Unreachable("a member's homeserver does not give out keys")
