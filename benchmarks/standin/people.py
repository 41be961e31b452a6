"""Owners and visitors on the stand-in. They need no client: they act on its state directly."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count

from aiohttp import web

from benchmarks.standin.routes import Routes
from benchmarks.standin.state import Json, Room, State
from benchmarks.venue import PATIENCE_SECONDS, check_reply


class StandIn:
    def __init__(self, state: State, url: str) -> None:
        self.url, self.pid = url, os.getpid()
        self.visitors: dict[str, str] = {}
        """By room."""
        self._state = state
        self._numbers = count()
        self._controls: dict[str, Room] = {}

    def register(self, name: str) -> str:
        return f"@{name}-{next(self._numbers)}:localhost"

    async def command(self, owner: str, bot: str, text: str, expected: str) -> None:
        if owner not in self._controls:
            self._controls[owner] = self._state.create_room(owner)
            self._state.invite(self._controls[owner], owner, bot)
        await self._exchange(self._controls[owner], owner, text, expected)

    async def keep_document(self, owner: str, name: str, data: bytes) -> None:
        """Send a file whose caption is `!note`, and wait until the bot has kept it."""
        file, room = str(next(self._numbers)), self._controls[owner]
        self._state.files[file] = data
        content = {"msgtype": "m.file", "body": "!note", "filename": name}
        content |= {"url": f"mxc://localhost/{file}", "info": {"size": len(data)}}
        event = self._state.post(room, owner, "m.room.message", content)
        self._state.attachments[event["event_id"]] = event
        await self._answer(room, "Kept as")

    async def open_chat(self, owner: str, bot: str) -> str:
        room = self.direct_chat(owner)
        self._state.invite(self._state.rooms[room], owner, bot)
        return room

    def direct_chat(self, owner: str) -> str:
        """A room with the owner and a new visitor."""
        room = self._state.create_room(owner)
        self.visitors[room.id] = visitor = self.register("visitor")
        self._state.invite(room, owner, visitor)
        self._state.join(room, visitor)
        return room.id

    def old_chat(self, owner: str, bot: str) -> str:
        """A room that the bot joined long ago, so that no sync tells of it."""
        room = self._state.rooms[self.direct_chat(owner)]
        feed = self._state.feeds.pop(bot)
        self._state.join(room, bot)
        self._state.feeds[bot] = feed
        return room.id

    async def until_syncing(self, user: str) -> None:
        await asyncio.wait_for(self._state.feeds[user].is_followed.wait(), PATIENCE_SECONDS)

    def write(self, room: str, text: str) -> None:
        self._say(self._state.rooms[room], self.visitors[room], text)

    async def ask(self, room: str, question: str = "") -> float:
        began = time.perf_counter()
        _, answered = await self.trace(room, question)
        return answered - began

    async def trace(self, room: str, question: str = "") -> tuple[float, float]:
        """When a new message left in a sync, and when its reply came in."""
        question = question or f"Are you free on day {next(self._numbers)}?"
        known = self._state.rooms[room]
        answered, body = await self._exchange(known, self.visitors[room], question, "")
        check_reply(question, body)
        return known.synced_at, answered

    async def _exchange(self, room: Room, user: str, text: str, expected: str) -> tuple[float, str]:
        self._say(room, user, text)
        return await self._answer(room, expected)

    async def _answer(self, room: Room, expected: str) -> tuple[float, str]:
        answer: asyncio.Future[tuple[float, str]] = asyncio.Future()

        def listen(event: Json) -> None:
            if expected in event["content"]["body"] and not answer.done():
                answer.set_result((time.perf_counter(), event["content"]["body"]))

        room.listener = listen
        try:
            return await asyncio.wait_for(answer, PATIENCE_SECONDS)
        finally:
            room.listener = None

    def _say(self, room: Room, user: str, text: str) -> None:
        self._state.post(room, user, "m.room.message", {"msgtype": "m.text", "body": text})


@asynccontextmanager
async def stand_in() -> AsyncIterator[StandIn]:
    state = State()
    runner = web.AppRunner(
        Routes(state).application(),
        access_log=None,
        handler_cancellation=True,
        shutdown_timeout=0.01,
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
        yield StandIn(state, f"http://127.0.0.1:{runner.addresses[0][1]}")
    finally:
        await runner.cleanup()
