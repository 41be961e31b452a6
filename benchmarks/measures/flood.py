"""Quiet visitors' replies, with and without one visitor who floods. The limits are the defaults."""

import asyncio
import random
import time
from itertools import count, cycle
from typing import Any

from benchmarks.arena import Arena, warm_chats
from benchmarks.standin import StandIn
from benchmarks.turns import interleaved, rest
from benchmarks.usage import until_quiet

_MESSAGES_A_SECOND = 50
_PER_PHASE = 10
"""Phases are short, since a shared machine's speed changes within seconds."""
_QUIET_VISITORS = 100
"""Enough that each stays within the limit of ten a minute."""


async def run(arena: Arena) -> dict[str, Any]:
    venue = await arena.stand_in()
    bridge = await arena.bridge(venue, limits={})
    flooded, *quiet = await warm_chats(bridge, _QUIET_VISITORS + 1)
    await until_quiet(bridge.pid)
    samples: dict[str, list[float]] = {"calm": [], "flood": []}
    rooms, dice = cycle(quiet), random.Random(0)
    async with arena.measuring(bridge, "flood"), asyncio.TaskGroup() as tasks:
        for _, phase in interleaved(samples, arena.size(60, quick=3)):
            flooding = tasks.create_task(_flood(venue, flooded)) if phase == "flood" else None
            for _ in range(_PER_PHASE):
                await rest()
                await asyncio.sleep(dice.random() / _MESSAGES_A_SECOND)
                samples[phase].append(await venue.ask(next(rooms)) * 1000)
            if flooding:
                flooding.cancel()
            await until_quiet(bridge.pid)
    return {"rate": _MESSAGES_A_SECOND, "milliseconds": samples}


async def _flood(venue: StandIn, room: str) -> None:
    began = time.monotonic()
    for number in count():
        venue.write(room, f"Hello? Hello? This is message {number}.")
        await asyncio.sleep(began + number / _MESSAGES_A_SECOND - time.monotonic())
