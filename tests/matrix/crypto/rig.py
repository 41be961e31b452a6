"""Devices with real keys, and the little of a homeserver that passes keys between them."""

import asyncio
import json
from collections import defaultdict
from datetime import UTC, datetime
from uuid import uuid4

from nio.crypto import OutboundGroupSession

from bridge.core.devices import Device
from bridge.core.ids import server_of
from bridge.core.vault import Vault
from bridge.matrix.crypto.olm import MEGOLM, Olm
from bridge.matrix.crypto.peers import Peers
from bridge.matrix.crypto.sending import Sender
from bridge.matrix.crypto.withheld import WithheldKeys

ALICE, BOB, CAROL = (f"@{name}:example.org" for name in ("alice", "bob", "carol"))
FAR = "@dave:far.example"
ROOM = "!room:example.org"


class Clock:
    def __init__(self):
        self.now = datetime(2030, 1, 1, tzinfo=UTC)

    def __call__(self):
        return self.now


class Author:
    """Someone's Megolm session in `ROOM`."""

    def __init__(self, user=BOB):
        self.user = user
        self._session = OutboundGroupSession()
        self._session.mark_as_shared()

    def key(self, room=ROOM):
        """The key from the next message on."""
        content = {"room_id": room, "session_key": self._session.session_key}
        return {"type": "m.room_key", "sender": self.user, "content": content}

    def write(self, text):
        content = {"msgtype": "m.text", "body": text}
        plain = json.dumps({"type": "m.room.message", "content": content, "room_id": ROOM})
        sealed = {"session_id": self._session.id, "ciphertext": self._session.encrypt(plain)}
        return room_event(self.user, {"algorithm": MEGOLM, **sealed})


def room_event(sender, content):
    event = f"${uuid4().hex}"
    return {"type": "m.room.encrypted", "event_id": event, "sender": sender, "content": content}


class Handset:
    """A device whose `stored` records are all that outlives a restart."""

    def __init__(self, server, user, name):
        self.device = Device(user, name)
        self.stored = {}
        self.inbox = []
        self._server = server
        self.restart()
        self.one_time_keys = self.olm.one_time_keys(on_server=0)
        self.olm.mark_published()
        self.commit()

    def restart(self):
        self.vault = Vault({name: each for name, each in self.stored.items() if each})
        self.olm = Olm(self.device, self.vault, clock := self._server.clock)
        self.peers = Peers(self, self.olm, self._flush, clock)
        withheld = WithheldKeys(self.vault, clock)
        self.sender = Sender(self.olm, self.peers, withheld, self.vault, self._flush, clock)

    def commit(self):
        changes = self.vault.unsaved()
        self.stored |= changes
        self.vault.saved(changes)

    async def request(self, _method, path, body):
        return await self._server.answer(self.device.user, path, json.loads(json.dumps(body)))

    async def _flush(self):
        self.commit()


class KeyServer:
    def __init__(self):
        self.devices = defaultdict(dict)
        self.clock = Clock()
        self.refuses_messages = None
        self.down, self.hung = set(), set()
        """Other servers that give out no keys: the first refuse, and the second never answer."""
        self.asked = []

    def add(self, user, name):
        self.devices[user][name] = Handset(self, user, name)
        return self.devices[user][name]

    async def answer(self, sender, path, body):
        servers = set(map(server_of, body.get("device_keys") or body.get("one_time_keys") or ()))
        self.asked += servers
        if servers & self.hung:
            await asyncio.Future()
        if servers & self.down:
            return {"failures": {server: {"status": 503} for server in servers & self.down}}
        if path == "/keys/query":
            listed = {user: dict.fromkeys(self.devices[user]) for user in body["device_keys"]}
            return {"device_keys": self._each(listed, lambda to, _: to.olm.device_keys())}
        if path == "/keys/claim":
            return {"one_time_keys": self._each(body["one_time_keys"], _claim)}
        if self.refuses_messages:
            raise self.refuses_messages
        event = {"type": path.split("/")[2], "sender": sender}
        self._each(body["messages"], lambda to, each: to.inbox.append(event | {"content": each}))
        return {}

    def _each(self, by_user, act):
        return {
            user: {name: act(self.devices[user][name], each) for name, each in devices.items()}
            for user, devices in by_user.items()
        }


def _claim(handset, _algorithm):
    return dict([handset.one_time_keys.popitem()]) if handset.one_time_keys else {}
