"""Typing notifications. Nothing waits for them, and they may fail."""

import asyncio
from contextlib import suppress

from nio import Api

from bridge.core.ids import RoomId
from bridge.matrix.client import Client
from bridge.matrix.errors import MatrixError
from bridge.matrix.queue import SendQueue

RENEW_SECONDS = 15.0
_LASTS_MILLISECONDS = 25_000


class Typing:
    def __init__(self, client: Client, queue: SendQueue) -> None:
        self._client = client
        self._queue = queue
        self._stopped: dict[RoomId, asyncio.Event] = {}
        self._tasks: asyncio.TaskGroup | None = None

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            self._tasks = tasks
            try:
                await asyncio.Future()
            finally:
                self._tasks = None

    def start(self, room: RoomId) -> None:
        if room in self._stopped:
            self._stopped[room].clear()
        elif self._tasks:
            self._stopped[room] = asyncio.Event()
            self._tasks.create_task(self._show(room, self._stopped[room]))

    def stop(self, room: RoomId) -> None:
        if room in self._stopped:
            self._stopped[room].set()

    async def _show(self, room: RoomId, stopped: asyncio.Event) -> None:
        """Each room has one task, so that a "stopped" cannot overtake the "typing" before it."""
        is_shown = False
        while True:
            # A reply may wait for minutes in the queue, and a proxy's limit counts these too.
            if not self._queue.is_holding:
                await self._announce(room, is_typing=True)
                is_shown = True
            with suppress(TimeoutError):
                async with asyncio.timeout(RENEW_SECONDS):
                    await stopped.wait()
            if stopped.is_set() and is_shown:
                await self._announce(room, is_typing=False)
            if stopped.is_set():
                del self._stopped[room]
                return

    async def _announce(self, room: RoomId, *, is_typing: bool) -> None:
        with suppress(MatrixError):
            await self._client.call(
                Api.room_typing, room, self._client.user_id, is_typing, _LASTS_MILLISECONDS
            )
