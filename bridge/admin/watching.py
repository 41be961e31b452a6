"""Looking for the troubles that no part runs into until it is too late."""

import asyncio
import time

from bridge import troubles
from bridge.config import Config
from bridge.matrix.connection import State
from bridge.store.places import free_bytes
from bridge.texts import Phrase
from bridge.web.health import Health

LOW_DISK_BYTES = 200_000_000
PATIENCE_SECONDS = 120
"""A restart of the homeserver or the database takes less, and mends itself."""
_ROUND_SECONDS = 2


class Watch:
    def __init__(self, config: Config, health: Health) -> None:
        self._config = config
        self._health = health
        self._ready_at = time.monotonic()

    async def run(self) -> None:
        while True:
            self.look(time.monotonic())
            await asyncio.sleep(_ROUND_SECONDS)

    def look(self, now: float) -> None:
        state = self._health.state
        if state == State.SYNCING:
            self._ready_at = now
        elif now - self._ready_at > PATIENCE_SECONDS:
            troubles.note("not_ready", Phrase("admin.not_ready", state=state))
        free = free_bytes(self._config)
        if free is not None and free < LOW_DISK_BYTES:
            troubles.note("low_disk", Phrase("admin.low_disk", megabytes=free // 1_000_000))
