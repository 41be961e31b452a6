"""Backend requests for each warm turn."""

import asyncio
from collections import Counter
from typing import Any

from benchmarks.arena import Arena, Contestant, warm_chats
from benchmarks.turns import rest

_LONG_WINDOW_SECONDS = 3600
"""No stream ends by itself, so every request counts, a stream's opening too."""


async def run(arena: Arena) -> dict[str, Any]:
    venue, turns = await arena.stand_in(), arena.size(20, quick=5)
    contestants: dict[str, Contestant] = {
        "bridge": await arena.bridge(venue),
        "floor": await arena.floor(venue),
        "reference": await arena.reference(venue),
    }
    calls: dict[str, Counter[str]] = {}
    for name, each in contestants.items():
        each.pouchy.settings.window = _LONG_WINDOW_SECONDS
        (room,) = await warm_chats(each, 1)
        await asyncio.sleep(0.5)
        each.pouchy.requests.clear()
        for _ in range(turns):
            await venue.ask(room)
            await rest()
        calls[name] = Counter(each.pouchy.requests)
    return {"turns": turns, "calls": calls}
