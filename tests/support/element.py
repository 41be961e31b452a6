"""A person at Element's engine: matrix-js-sdk and its Rust crypto, in a Node child process."""

import asyncio
import itertools
import json
from contextlib import AsyncExitStack
from pathlib import Path
from typing import NamedTuple

from tests.support.person import Person
from tests.support.waiting import PATIENCE

SCRIPT = Path(__file__).parents[1] / "js" / "matrix-client.js"
ENCRYPTION = {
    "type": "m.room.encryption",
    "state_key": "",
    "content": {"algorithm": "m.megolm.v1.aes-sha2"},
}


class ElementError(Exception):
    """The SDK refused a command, or its process ended."""


class Unread(NamedTuple):
    notifications: int
    last_is_read: bool


class Element(Person):
    """A new device that, with `cross_signing`, is signed and deals only with signed devices.

    Events in `timelines` are decrypted, and also have `wire_type`, `wire_content`, `shield` and
    `decryption_failure`. An unreadable one stays `m.room.encrypted`, so it is not `heard`.
    """

    def __init__(self, homeserver, user, password, *, cross_signing=True, recovery_key=None):
        super().__init__(homeserver, user, password)
        self.recovery_key = recovery_key
        self.master_key = None
        self.starts_sas = False
        self.olm_events = []
        self._homeserver = homeserver
        self._cross_signing = cross_signing
        self._ids = itertools.count()
        self._answers = {}
        self._events = {}
        self._verification = {}
        self._has_ended = False

    async def __aenter__(self):
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._http.aclose)
            pipe = asyncio.subprocess.PIPE
            self._node = await asyncio.create_subprocess_exec(
                "node", SCRIPT, stdin=pipe, stdout=pipe, limit=2**20
            )
            self._reading = asyncio.create_task(self._read())
            stack.push_async_callback(self._stop)
            await self._start()
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    async def until(self, condition, patience=PATIENCE):
        def checked():
            if not (found := condition()) and self._has_ended:
                raise ElementError("Node has ended; its last words are on stderr")
            return found

        return await super().until(checked, patience)

    async def open_room(self, *invited, encrypted=True, **options):
        if encrypted:
            options["initial_state"] = [ENCRYPTION, *options.get("initial_state", ())]
        room = await super().open_room(*invited, **options)
        if invited and options.get("is_direct", True):
            await self._ask("recordDirect", room, invited[0])
        return room

    async def send(self, room, kind, content):
        await self._catch_up(room)
        return await self._ask("send", room, kind, content)

    async def say_plain(self, room, text, **content):
        message = {"msgtype": "m.text", "body": text} | content
        return await super().send(room, "m.room.message", message)

    async def unread(self, room):
        await self._catch_up(room)
        return Unread(*await self._ask("unread", room))

    async def rotate_key(self, room):
        await self._ask("rotateKey", room)

    async def withhold_keys(self):
        """Keep back every to-device message, while the SDK believes it sent."""
        await self._ask("withholdKeys")

    async def release_keys(self):
        await self._ask("releaseKeys")

    async def hold_syncs(self):
        """Take nothing in, as a laptop that is shut."""
        await self._ask("holdSyncs")

    async def release_syncs(self):
        await self._ask("releaseSyncs")

    async def trust_only_verified(self):
        """Element's "never send encrypted messages to unverified sessions"."""
        await self._ask("trustOnlyVerified")

    async def devices(self, user):
        """The ids of a user's devices that have keys, fetched afresh."""
        return set(await self._ask("devices", user))

    async def is_signed(self, user, device_id):
        return (await self._ask("devices", user)).get(device_id, False)

    async def request_verification(self, device_id):
        await self._ask("requestVerification", device_id)

    async def emoji(self):
        await self.until(lambda: self._verification.keys() & {"emoji", "outcome"})
        if "emoji" not in self._verification:
            raise ElementError(f"No emoji were shown: {self._verification['outcome']}")
        return [tuple(pair) for pair in self._verification["emoji"]]

    async def confirm_emoji(self):
        await self.emoji()
        await self._ask("confirmEmoji")

    async def reject_emoji(self):
        await self.emoji()
        await self._ask("rejectEmoji")

    async def verification_ended(self):
        """Give "done" or "cancelled:<code>", and forget it so that another can follow."""
        outcome = await self.until(lambda: self._verification.get("outcome"))
        self._verification = {}
        return outcome

    async def _start(self):
        identifier = {"type": "m.id.user", "user": self.id}
        login = {"type": "m.login.password", "identifier": identifier, "password": self.password}
        session = await self.call("POST", "/login", login)
        self.device_id = session["device_id"]
        self._http.headers["Authorization"] = f"Bearer {session['access_token']}"
        credentials = {
            "baseUrl": self._homeserver,
            "userId": self.id,
            "deviceId": self.device_id,
            "accessToken": session["access_token"],
        }
        await self._ask("start", credentials, self._cross_signing)
        if self._cross_signing:
            self.recovery_key, self.master_key = await self._ask("crossSign", self.recovery_key)

    async def _stop(self):
        self._node.stdin.close()
        try:
            await asyncio.wait_for(self._reading, PATIENCE)
        except BaseException:
            self._node.kill()
            raise
        finally:
            await self._node.wait()

    async def _catch_up(self, room):
        """Wait until the SDK has the room's newest event, and so its encryption and members."""
        await self.until(lambda: self.id in self.members(room))
        page = await self.call("GET", f"/rooms/{room}/messages", dir="b", limit=1)
        await self.until(lambda: all(e["event_id"] in self._events for e in page["chunk"]))

    async def _ask(self, command, *args):
        asked = self._tell(command, *args)
        await self.until(lambda: asked in self._answers)
        answer = self._answers.pop(asked)
        if "error" in answer:
            raise ElementError(answer["error"])
        return answer["result"]

    def _tell(self, command, *args):
        line = {"id": next(self._ids), "command": command, "args": args}
        if not self._node.stdin.is_closing():
            self._node.stdin.write(json.dumps(line).encode() + b"\n")
        return line["id"]

    async def _read(self):
        while not self._has_ended:
            line = await self._node.stdout.readline()
            if line.endswith(b"\n"):
                self._note(json.loads(line))
            else:
                self._has_ended = True
            async with self._changed:
                self._changed.notify_all()

    def _note(self, line):
        match line:
            case {"id": asked}:
                self._answers[asked] = line
            case {"news": "event", "event": event} if event["event_id"] in self._events:
                self._events[event["event_id"]].update(event)
            case {"news": "event", "event": event}:
                self._events[event["event_id"]] = event
                self.timelines[event["room_id"]].append(event)
            case {"news": "olm", "event": event}:
                self.olm_events.append(event)
            case {"news": "typing", "room": room, "users": users}:
                self.typing[room] = users
            case {"news": "invited", "room": room} if self.accepts_invitations:
                self._tell("join", room)
            case {"news": "verification", "step": "requested"}:
                self._verification = {}
            case {"news": "verification", "step": "ready"} if self.starts_sas:
                self._tell("startSas")
            case {"news": "verification"}:
                self._verification |= line
