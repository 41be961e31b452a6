"""A real Synapse, with owners who never sync and one visitor who does."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import count
from pathlib import Path
from typing import Any

import aiohttp
import nio
from nio.store import SqliteMemoryStore

from benchmarks.venue import PASSWORD, PATIENCE_SECONDS, BenchmarkError, check_reply
from bridge.demo.homeserver import Homeserver

_FILTER = {"presence": {"not_types": ["*"]}, "room": {"timeline": {"limit": 100}}}


class Synapse:
    def __init__(self, homeserver: Homeserver, http: aiohttp.ClientSession) -> None:
        self.url, self.pid = homeserver.url, homeserver.pid
        self._homeserver, self._http = homeserver, http
        self._numbers = count()
        self._owners: dict[str, nio.AsyncClient] = {}
        self._replies: dict[str, asyncio.Future[Any]] = {}
        self._visitor = self._client(self.register("visitor"), store=SqliteMemoryStore)

    def register(self, name: str) -> str:
        return self._homeserver.register(f"{name}-{next(self._numbers)}", PASSWORD, name)

    async def command(self, owner: str, bot: str, text: str, expected: str) -> None:
        client = await self._owner(owner)
        room = await _create_room(client, [bot], [])
        _checked(await client.room_send(room, "m.room.message", _text(text)))
        async with asyncio.timeout(PATIENCE_SECONDS):
            while True:
                page = _checked(await client.room_messages(room))
                if any(expected in getattr(event, "body", "") for event in page.chunk):
                    return
                await asyncio.sleep(0.1)

    async def open_chat(self, owner: str, bot: str, *, is_encrypted: bool = False) -> str:
        state = [nio.EnableEncryptionBuilder().as_dict()] if is_encrypted else []
        room = await _create_room(await self._owner(owner), [self._visitor.user_id, bot], state)
        _checked(await self._visitor.join(room))
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not self._has_joined(bot, room):  # noqa: ASYNC110
                await asyncio.sleep(0.02)
        return room

    async def show_typing(self, room: str, *, is_typing: bool) -> None:
        _checked(await self._visitor.room_typing(room, is_typing))

    async def ask(self, room: str) -> float:
        question = f"Are you free on day {next(self._numbers)}?"
        reply: asyncio.Future[Any] = asyncio.Future()
        self._replies[room] = reply
        began = time.perf_counter()
        async with asyncio.timeout(PATIENCE_SECONDS):
            sending = self._visitor.room_send(
                room, "m.room.message", _text(question), ignore_unverified_devices=True
            )
            _checked(await sending)
            arrived, event = await reply
        check_reply(question, event.body)
        if event.decrypted != self._visitor.rooms[room].encrypted:
            raise BenchmarkError("a reply came in plaintext into an encrypted room")
        return float(arrived - began)

    @asynccontextmanager
    async def visiting(self) -> AsyncIterator[None]:
        _checked(await self._visitor.login(PASSWORD))
        self._visitor.add_event_callback(self._hear, nio.RoomMessageText)
        syncing = asyncio.create_task(
            self._visitor.sync_forever(30_000, _FILTER, set_presence="offline")
        )
        try:
            yield
        finally:
            syncing.cancel()
            await asyncio.wait([syncing])

    async def _hear(self, room: Any, event: Any) -> None:
        if event.sender != self._visitor.user_id and room.room_id in self._replies:
            self._replies.pop(room.room_id).set_result((time.perf_counter(), event))

    def _has_joined(self, user: str, room: str) -> bool:
        known = self._visitor.rooms.get(room)
        return bool(known) and user in known.users and user not in known.invited_users

    async def _owner(self, owner: str) -> nio.AsyncClient:
        if owner not in self._owners:
            client = self._client(owner, encryption_enabled=False)
            _checked(await client.login(PASSWORD))
            self._owners[owner] = client
        return self._owners[owner]

    def _client(self, user: str, **options: Any) -> nio.AsyncClient:
        client = nio.AsyncClient(self.url, user, config=nio.AsyncClientConfig(**options))
        client.client_session = self._http
        return client


@asynccontextmanager
async def synapse(directory: Path) -> AsyncIterator[Synapse]:
    async with AsyncExitStack() as stack:
        homeserver = stack.enter_context(Homeserver(directory))
        http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        venue = Synapse(homeserver, await stack.enter_async_context(http))
        await stack.enter_async_context(venue.visiting())
        yield venue


async def _create_room(client: nio.AsyncClient, invited: list[str], state: list[Any]) -> str:
    created = await client.room_create(
        is_direct=True,
        preset=nio.RoomPreset.trusted_private_chat,
        invite=invited,
        initial_state=state,
    )
    return str(_checked(created).room_id)


def _text(body: str) -> dict[str, str]:
    return {"msgtype": "m.text", "body": body}


def _checked(response: Any) -> Any:
    if isinstance(response, nio.ErrorResponse):
        raise BenchmarkError(f"Synapse refuses: {response}")
    return response
