"""Who speaks in a call. Each module's `open_voice` gives None where it cannot serve."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bridge.calls.protocol import CallEnded, Voice
from bridge.calls.talk import Talk
from bridge.calls.voices import cascade, neko, pouchy
from bridge.core.calls import Ending


@asynccontextmanager
async def open_voice(talk: Talk) -> AsyncIterator[Voice]:
    """A backend's own voice comes before the cascade."""
    for kind in (pouchy, neko, cascade):
        async with kind.open_voice(talk) as voice:
            if voice:
                yield voice
                return
    raise CallEnded(Ending.NO_VOICE)
