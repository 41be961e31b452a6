from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bridge.calls.protocol import Voice
from bridge.calls.talk import Talk


@asynccontextmanager
async def open_voice(talk: Talk) -> AsyncIterator[Voice | None]:
    yield None
