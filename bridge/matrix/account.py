"""A Matrix device that the bridge holds: its sync loop, and what it can do in rooms."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from enum import StrEnum
from typing import Any, Protocol

import structlog
from nio import RoomPreset

from bridge.core.backoff import backoff
from bridge.core.clock import Clock
from bridge.core.devices import Device
from bridge.core.events import PART, Batch
from bridge.core.ids import EventId, RoomId, UserId
from bridge.matrix.client import Client
from bridge.matrix.errors import Denied, MatrixError, SignedOut, Unreachable
from bridge.matrix.rosters import Rosters
from bridge.matrix.signin import SignInError
from bridge.matrix.sync import Sync
from bridge.matrix.typing import Typing
from bridge.matrix.wire import text_at

log = structlog.get_logger()

SignIn = Callable[[Client, SignedOut | None], Awaitable[Device]]


class Listener(Protocol):
    async def load_cursor(self) -> str | None: ...

    async def receive(self, batch: Batch) -> None:
        """Commit the batch with its cursor. If this raises, the batch comes again."""


class Connection(StrEnum):
    CONNECTING = "connecting"
    SYNCING = "syncing"
    RETRYING = "retrying"
    SIGNED_OUT = "signed_out"


class Account:
    def __init__(self, user: UserId, client: Client, sign_in: SignIn, clock: Clock) -> None:
        self.user = client.user_id = user
        self.connection = Connection.CONNECTING
        self.rosters = Rosters(client)
        self.typing = Typing(client)
        self._client = client
        self._sign_in = sign_in
        self._sync = Sync(client, self.rosters, clock)
        self._caught_up = asyncio.Event()

    @property
    def is_caught_up(self) -> bool:
        """Whether all that the homeserver has for us is in the store, bar the last instant."""
        return self._caught_up.is_set()

    async def caught_up(self) -> None:
        await self._caught_up.wait()

    async def listen(self, listener: Listener) -> None:
        """Sync for ever. Ends only by the `SignInError` of an account that cannot sign in."""
        typing = asyncio.create_task(self.typing.run())
        try:
            await self._stay_connected(listener)
        finally:
            self._enter(Connection.SIGNED_OUT)
            typing.cancel()
            await asyncio.wait([typing])

    async def _stay_connected(self, listener: Listener) -> None:
        failures, signed_out = 0, None
        while True:
            requested = None
            try:
                device = await self._sign_in(self._client, signed_out)
                self._client.access_token, signed_out = device.access_token, None
                cursor = await listener.load_cursor()
                while True:
                    batch = await self._sync.next(cursor, wait=self.is_caught_up)
                    await listener.receive(batch)
                    cursor, failures = batch.cursor, 0
                    self._enter(Connection.SYNCING)
            except SignInError:
                raise
            except MatrixError as error:
                log.warning("sync failed", account=self.user, cause=str(error))
                signed_out = error if isinstance(error, SignedOut) else signed_out
                requested = error.wait if isinstance(error, Unreachable) else None
            except Exception:
                log.exception("sync could not be stored", account=self.user)
            self._enter(Connection.RETRYING)
            failures += 1
            await asyncio.sleep(max(requested or 0, backoff(failures, longest=15)))

    def _enter(self, connection: Connection) -> None:
        if connection is not self.connection:
            log.info("connection changed", account=self.user, state=connection)
        self.connection = connection
        if connection is Connection.SYNCING:
            self._caught_up.set()
        else:
            self._caught_up.clear()

    async def send(self, room: RoomId, content: Mapping[str, Any], part: str) -> EventId:
        """One attempt, and the only way into a room. The same `part` gives the same event."""
        if (await self.rosters.get(room)).is_encrypted:
            raise Denied("the room is encrypted")
        answer = await self._client.room_send(room, "m.room.message", {**content, PART: part}, part)
        return EventId(text_at(answer, "event_id"))

    async def redact(self, room: RoomId, event: EventId) -> None:
        await self._client.room_redact(room, event)

    async def join(self, room: RoomId) -> None:
        await self._client.join(room)

    async def leave(self, room: RoomId) -> None:
        await self._client.room_leave(room)

    async def open_private_room(self, person: UserId) -> RoomId:
        answer = await self._client.room_create(
            is_direct=True, preset=RoomPreset.trusted_private_chat, invite=[person]
        )
        return RoomId(text_at(answer, "room_id"))
