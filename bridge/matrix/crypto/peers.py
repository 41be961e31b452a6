"""Other people's devices: who has which, and getting an Olm message to them.

Each request is about one user, so that a server which hangs fails only for its own users.
"""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from urllib.parse import quote
from uuid import uuid4
from weakref import WeakValueDictionary

from nio.crypto import OlmDevice

from bridge.core.clock import Clock
from bridge.core.ids import UserId, server_of
from bridge.core.wire import Json, id_at, is_id, object_at, text_at
from bridge.matrix.client import Client
from bridge.matrix.crypto.olm import ONE_TIME_KEY, Olm
from bridge.matrix.crypto.signatures import is_signed
from bridge.matrix.errors import Unreachable

Flush = Callable[[], Awaitable[None]]
"""Saves the vault. Call it before sending anything that depends on the changes."""

REMOTE_SECONDS = 10.0
"""How long another server may take to give out keys. It is the specification's default."""
LEFT_ALONE = timedelta(seconds=30)
"""How long a server that did not answer in that time is not asked again."""
MOST_DEVICES_PER_USER = 500
_MOST_DEVICES_CACHED = 20_000
_DEVICES_PER_REQUEST = 20


class NoKeys(Unreachable):
    """Our homeserver works, but a user's does not."""

    def __init__(self) -> None:
        super().__init__("a member's homeserver does not give out keys")


class Peers:
    """The lists are fetched afresh after a restart, so no change can have been missed."""

    def __init__(self, client: Client, olm: Olm, flush: Flush, clock: Clock) -> None:
        self._client, self._olm, self._flush, self._clock = client, olm, flush, clock
        self._devices: dict[UserId, list[OlmDevice]] = {}
        self._cached = 0
        self._unchanged: set[UserId] = set()
        """Users whose list is being fetched, and has not changed since it was asked for."""
        self._queries: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._hung_at: dict[str, datetime] = {}

    def forget(self, user: UserId) -> None:
        self._unchanged.discard(user)
        if user in self._devices:
            self._cached -= 1 + len(self._devices.pop(user))

    async def devices_of(self, user: UserId) -> list[OlmDevice]:
        if user in self._devices:
            return self._devices[user]
        # Synapse runs ten of a device's queries at once, and one to a hung server keeps its place
        # even after we have given up. So each other server gets one query at a time.
        queue = server_of(user) if self._is_remote(user) else user
        async with self._queries.setdefault(queue, asyncio.Lock()):
            return self._devices[user] if user in self._devices else await self._fetch(user)

    async def connect(self, user: UserId, devices: list[OlmDevice]) -> None:
        """Open a new Olm session with each of a user's devices that has a key to claim."""
        if not devices:
            return
        wanted = _by_device((device, ONE_TIME_KEY) for device in devices)
        answer = await self._ask(user, "/keys/claim", {"one_time_keys": wanted})
        for device in devices:
            for key in islice(object_at(answer, "one_time_keys", user, device.id).values(), 1):
                if is_signed(object_at(key), user, device.id, device.ed25519):
                    with suppress(ValueError):
                        self._olm.connect(device, text_at(key, "key"))

    async def reach(self, user: UserId, devices: list[OlmDevice]) -> list[OlmDevice]:
        """Open the Olm sessions that are needed. Returns the devices that have one."""
        await self.connect(user, [d for d in devices if not self._olm.has_fresh_session(d)])
        return [each for each in devices if self._olm.has_session(each)]

    async def send_encrypted(self, devices: list[OlmDevice], kind: str, content: Json) -> None:
        """Send an event of any type to devices that have an Olm session."""
        for start in range(0, len(devices), _DEVICES_PER_REQUEST):
            some = devices[start : start + _DEVICES_PER_REQUEST]
            if not all(map(self._olm.has_session, some)):
                raise Unreachable("an Olm session has just made way for others")
            messages = _by_device(
                (each, self._olm.encrypt_for(each, kind, content)) for each in some
            )
            await self._flush()
            await self.send("m.room.encrypted", messages)

    async def send_plain(self, devices: list[OlmDevice], kind: str, content: Json) -> None:
        if devices:
            await self.send(kind, _by_device((each, content) for each in devices))

    async def send(self, kind: str, messages: Json) -> None:
        path = f"/sendToDevice/{quote(kind)}/{uuid4().hex}"
        await self._client.request("PUT", path, {"messages": messages})

    async def _fetch(self, user: UserId) -> list[OlmDevice]:
        self._unchanged.add(user)
        try:
            answer = await self._ask(user, "/keys/query", {"device_keys": {user: []}})
            devices = self._parse(user, object_at(answer, "device_keys", user))
            if user in self._unchanged:
                self._devices[user] = devices
                self._cached += 1 + len(devices)
        finally:
            self._unchanged.discard(user)
        while self._cached > _MOST_DEVICES_CACHED:
            self.forget(next(iter(self._devices)))
        return devices

    async def _ask(self, user: UserId, path: str, body: Json) -> Json:
        if not self._is_remote(user):
            return await self._client.request("POST", path, body)
        server, now = server_of(user), self._clock()
        self._hung_at = {s: at for s, at in self._hung_at.items() if abs(now - at) < LEFT_ALONE}
        if server in self._hung_at:
            raise NoKeys
        try:
            async with asyncio.timeout(REMOTE_SECONDS):
                limited = body | {"timeout": round(REMOTE_SECONDS * 1000)}
                answer = await self._client.request("POST", path, limited)
        except TimeoutError:
            self._hung_at[server] = self._clock()
            raise NoKeys from None
        if server in object_at(answer, "failures"):
            raise NoKeys
        return answer

    def _is_remote(self, user: UserId) -> bool:
        return server_of(user) != server_of(self._olm.user_id)

    def _parse(self, user: UserId, listed: Json) -> list[OlmDevice]:
        devices = []
        for device, keys in islice(listed.items(), MOST_DEVICES_PER_USER):
            public = {
                kind: id_at(keys, "keys", f"{kind}:{device}") for kind in ("ed25519", "curve25519")
            }
            is_genuine = (text_at(keys, "user_id"), text_at(keys, "device_id")) == (user, device)
            is_ours = (user, device) == (self._olm.user_id, self._olm.device_id)
            is_usable = is_genuine and is_id(device) and not is_ours
            if is_usable and is_signed(keys, user, device, public["ed25519"]):
                devices.append(OlmDevice(user, device, public))
        return devices


def _by_device(entries: Iterable[tuple[OlmDevice, object]]) -> Json:
    nested: Json = defaultdict(dict)
    for device, value in entries:
        nested[device.user_id][device.id] = value
    return nested
