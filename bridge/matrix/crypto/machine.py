"""One device's encryption: its parts, and the upkeep that follows each sync."""

from datetime import datetime, timedelta

from bridge.core.clock import Clock
from bridge.core.devices import Device, Trust
from bridge.core.ids import UserId
from bridge.core.vault import Vault
from bridge.core.wire import Json, number_at, objects_at, text_at, texts_at
from bridge.matrix.client import Client
from bridge.matrix.crypto.identity import Identity
from bridge.matrix.crypto.olm import Olm
from bridge.matrix.crypto.peers import Flush, Peers
from bridge.matrix.crypto.reading import Reader
from bridge.matrix.crypto.room_keys import RoomKeys
from bridge.matrix.crypto.sending import Sender
from bridge.matrix.crypto.verification import PREFIX, Show, Verification

_BETWEEN_REPAIRS = timedelta(hours=1)
_BETWEEN_PRUNES = timedelta(days=1)
_MOST_QUEUED = 100


class LostKeys(Exception):
    """The homeserver knows this device by keys that the store does not have."""


class Machine:
    def __init__(
        self, device: Device, client: Client, vault: Vault, flush: Flush, show: Show, clock: Clock
    ) -> None:
        self.device = device
        self.vault = vault
        self.trust = Trust.NO_IDENTITY
        self.has_new_keys = True
        """Keys have come since the last commit. It starts true, in case a crash intervened."""
        self._client, self._flush, self._clock = client, flush, clock
        self._olm = Olm(device, vault)
        self._peers = Peers(client, self._olm, flush)
        self.room_keys = RoomKeys(vault, clock)
        self.reader = Reader(device.user, vault, self.room_keys, clock)
        self.sender = Sender(self._olm, self._peers)
        self.identity = Identity(client, self._olm, vault, flush)
        self.verification = Verification(self._olm, self._peers, show, clock)

        self._keys_on_server: int | None = None
        self._broken: set[tuple[UserId, str]] = set()
        self._repaired: dict[str, datetime] = {}
        self._verification_events: list[Json] = []
        self._next_prune = clock()

    async def publish(self) -> None:
        """Make sure that others can encrypt for this device."""
        published = await self.identity.published()
        if published.device_key not in ("", self._olm.ed25519):
            raise LostKeys
        if not published.device_key:
            await self._upload({"device_keys": self._olm.device_keys()}, on_server=0)
        self.trust = published.trust

    async def refresh_trust(self) -> None:
        self.trust = (await self.identity.published()).trust

    async def receive_sync(self, sync: Json) -> None:
        """Read a sync's keys and device changes. Repeating it is harmless."""
        changed = texts_at(sync, "device_lists", "changed") + texts_at(sync, "device_lists", "left")
        for user in changed:
            self._peers.forget(UserId(user))
        for event in objects_at(sync, "to_device", "events"):
            self._receive_to_device(event)
        # An absent count means none; nio takes it for "unchanged", and never recovers from zero.
        self._keys_on_server = (
            number_at(sync, "device_one_time_keys_count", "signed_curve25519") or 0
        )
        if self.device.user in changed:
            await self.refresh_trust()

    def committed(self) -> None:
        # A client that gets a new Olm session shares its room keys again with its next message.
        self._broken.update(self.reader.lacking()[:_MOST_QUEUED])
        self.reader.committed()
        self.has_new_keys = False

    def _receive_to_device(self, event: Json) -> None:
        if event.get("type") == "m.room.encrypted":
            payload = self._olm.decrypt_payload(event)
            if payload is None:
                peer = UserId(text_at(event, "sender")), text_at(event, "content", "sender_key")
                if len(self._broken) < _MOST_QUEUED:
                    self._broken.add(peer)
                return
            if payload["type"] == "m.room_key":
                self.room_keys.add(payload)
                self.has_new_keys = True
            event = payload
        is_own = event.get("sender") == self.device.user
        if is_own and text_at(event, "type").startswith(PREFIX):
            self._verification_events = [*self._verification_events, event][-_MOST_QUEUED:]

    async def run_upkeep(self) -> None:
        on_server, self._keys_on_server = self._keys_on_server, None
        if on_server is not None:
            await self._upload({}, on_server)
        while self._verification_events:
            await self.verification.receive(self._verification_events.pop(0))
        while self._broken:
            await self._repair(*self._broken.pop())
        if self._clock() >= self._next_prune:
            self._next_prune = self._clock() + _BETWEEN_PRUNES
            self._repaired.clear()
            self.room_keys.prune()

    async def _upload(self, body: Json, on_server: int) -> None:
        if one_time_keys := self._olm.one_time_keys(on_server):
            await self._flush()
            body = body | {"one_time_keys": one_time_keys}
            await self._client.request("POST", "/keys/upload", body)
            self._olm.mark_published()
            self._keys_on_server = None  # A count that came meanwhile is out of date.
            await self._flush()

    async def _repair(self, user: UserId, curve25519: str) -> None:
        """Replace a broken Olm session. The device switches once it gets a message on ours."""
        if self._repaired.get(curve25519, self._clock()) > self._clock():
            return
        devices = [d for d in await self._peers.devices_of([user]) if d.curve25519 == curve25519]
        if devices:
            self._repaired[curve25519] = self._clock() + _BETWEEN_REPAIRS
            await self._peers.connect(devices)
            reached = [device for device in devices if self._olm.has_session(device)]
            await self._peers.send_encrypted(reached, "m.dummy", {})
