"""One device's encryption: its parts, and the upkeep that follows each sync."""

import asyncio
from datetime import datetime, timedelta

from bridge.core.clock import Clock
from bridge.core.devices import Device, Trust
from bridge.core.events import Signal
from bridge.core.ids import DeviceId, EventId, RoomId, UserId
from bridge.core.vault import Vault
from bridge.core.wire import Json, id_at, number_at, object_at, objects_at, text_at, texts_at
from bridge.matrix.client import Client
from bridge.matrix.crypto.identity import Identity
from bridge.matrix.crypto.olm import DUMMY, ONE_TIME_KEY, Olm
from bridge.matrix.crypto.peers import Flush, NoKeys, Peers
from bridge.matrix.crypto.reading import Reader
from bridge.matrix.crypto.room_keys import RoomKeys
from bridge.matrix.crypto.sending import Sender
from bridge.matrix.crypto.sessions import Peer
from bridge.matrix.crypto.verification import PREFIX, Show, Verification
from bridge.matrix.crypto.withheld import WITHHELD, WithheldKeys
from bridge.matrix.events import CALL_KEYS

_BETWEEN_REPAIRS = timedelta(hours=1)
_BETWEEN_OWED = timedelta(seconds=5)
_BETWEEN_PRUNES = timedelta(days=1)
_MOST_QUEUED = 100
_UNUSED = "device_unused_fallback_key_types"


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
        self.signals: list[tuple[RoomId, Signal]] = []
        """Calls' keys since the last commit. A sync that is repeated cannot decrypt them again."""
        self._client, self._flush, self._clock = client, flush, clock
        self._olm = Olm(device, vault, clock)
        self._peers = Peers(client, self._olm, flush, clock)
        self._withheld = WithheldKeys(vault, clock)
        self.room_keys = RoomKeys(vault, clock)
        self.reader = Reader(device, vault, self.room_keys, self._withheld, clock)
        self.sender = Sender(self._olm, self._peers, self._withheld, vault, flush, clock)
        self.identity = Identity(client, self._olm, vault, flush)
        self.verification = Verification(self._olm, self._peers, show, clock)

        self._keys_on_server: int | None = None
        self._is_fallback_used = False
        self._broken: set[Peer] = set()
        self._repaired: dict[Peer, datetime] = {}
        self._verification_events: list[Json] = []
        self._next_prune = clock()
        self._owed_tried_at = clock() - _BETWEEN_OWED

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
        # An absent count means none.
        self._keys_on_server = number_at(sync, "device_one_time_keys_count", ONE_TIME_KEY) or 0
        self._is_fallback_used = _UNUSED in sync and ONE_TIME_KEY not in texts_at(sync, _UNUSED)
        if self.device.user in changed:
            await self.refresh_trust()

    def committed(self) -> None:
        # A client that gets a new Olm session shares its room keys again with its next message.
        for peer in self.reader.lacking():
            self._mark_broken(peer)
        self.reader.committed()
        self.has_new_keys, self.signals = False, []

    async def device_key(self, user: UserId, device: DeviceId) -> str | None:
        """The Curve25519 key that another device has published."""
        devices = await self._peers.devices_of(user)
        return next((each.curve25519 for each in devices if each.id == device), None)

    def _receive_to_device(self, event: Json) -> None:
        sender = id_at(event, "sender")
        if event.get("type") == "m.room.encrypted":
            payload = self._olm.decrypt_payload(event)
            if payload is None:
                # A stranger's garbage is no reason to call their server.
                peer = Peer(sender, id_at(event, "content", "sender_key"))
                if self._olm.sessions.is_known(peer):
                    self._mark_broken(peer)
                return
            self._withheld.heard_from(sender)
            if payload["type"] == "m.room_key":
                self.room_keys.add(payload)
                self.has_new_keys = True
            elif payload["type"] == CALL_KEYS:
                self._add_signal(payload, id_at(event, "content", "sender_key"))
            event = payload
        if event.get("type") == WITHHELD:
            self._withheld.add(event)
        elif sender == self.device.user and text_at(event, "type").startswith(PREFIX):
            self._verification_events = [*self._verification_events, event][-_MOST_QUEUED:]

    def _add_signal(self, payload: Json, device_key: str) -> None:
        """Olm vouches for the key. A device's name in the payload is only its own claim."""
        sender, content = UserId(payload["sender"]), object_at(payload, "content")
        signal = Signal(
            EventId(""), sender, self._clock(), payload["type"], content, True, None, device_key
        )
        room = RoomId(id_at(content, "room_id"))
        self.signals = [*self.signals, (room, signal)][-_MOST_QUEUED:]

    def _mark_broken(self, peer: Peer) -> None:
        if peer.user and len(self._broken) < _MOST_QUEUED:
            self._broken.add(peer)

    async def run_upkeep(self) -> None:
        on_server, self._keys_on_server = self._keys_on_server, None
        if on_server is not None:
            await self._upload({}, on_server)
        while self._verification_events:
            await self.verification.receive(self._verification_events.pop(0))
        if self._clock() >= self._next_prune:
            self._next_prune = self._clock() + _BETWEEN_PRUNES
            for part in (self.room_keys, self._olm.sessions, self._withheld, self.sender):
                part.prune()
        await self._call_on_others()

    async def _call_on_others(self) -> None:
        """All at once, so that a server which hangs delays no other."""
        now, broken, self._broken = self._clock(), self._broken, set()
        if broken:
            self._repaired = {peer: until for peer, until in self._repaired.items() if until > now}
        calls = [self._repair(peer) for peer in broken - self._repaired.keys()]
        if abs(now - self._owed_tried_at) >= _BETWEEN_OWED:
            self._owed_tried_at = now
            calls += map(self.sender.send_owed, self.sender.owed_users())
        for outcome in await asyncio.gather(*calls, return_exceptions=True):
            if isinstance(outcome, BaseException) and not isinstance(outcome, NoKeys):
                raise outcome

    async def _upload(self, body: Json, on_server: int) -> None:
        keys = {
            "one_time_keys": self._olm.one_time_keys(on_server),
            "fallback_keys": self._olm.fallback_keys(is_used=self._is_fallback_used),
        }
        if body := body | {section: each for section, each in keys.items() if each}:
            await self._flush()
            await self._client.request("POST", "/keys/upload", body)
            self._olm.mark_published()
            self._keys_on_server = None  # A count that came meanwhile is out of date.
            await self._flush()

    async def _repair(self, peer: Peer) -> None:
        """Replace a broken Olm session. The device switches once it gets a message on ours."""
        user = UserId(peer.user)
        devices = [d for d in await self._peers.devices_of(user) if d.curve25519 == peer.curve25519]
        if devices:
            self._repaired[peer] = self._clock() + _BETWEEN_REPAIRS
            await self._peers.connect(user, devices)
            reached = [device for device in devices if self._olm.has_session(device)]
            await self._peers.send_encrypted(reached, DUMMY, {})
