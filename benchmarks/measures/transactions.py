"""The store's transactions for one warm, encrypted message, with its echo and its typing."""

import asyncio
import signal
import time
from typing import Any

from benchmarks import counted
from benchmarks.arena import Arena, Bridge
from tests.support.waiting import eventually

_TAIL_SECONDS = 0.5
"""The echo and the end of typing come in this time, and never share a sync with a next message."""


async def run(arena: Arena) -> dict[str, Any]:
    venue, messages = await arena.synapse(), arena.size(40, quick=10)
    bridge = await arena.bridge(venue, command=counted.COMMAND)
    room = await venue.open_chat(await bridge.new_owner(), bridge.bot, is_encrypted=True)

    async def converse(count: int) -> None:
        for _ in range(count):
            for is_typing in (True, False):
                await venue.show_typing(room, is_typing=is_typing)
                await asyncio.sleep(_TAIL_SECONDS / 2)
            await venue.ask(room)
            await asyncio.sleep(_TAIL_SECONDS)

    await converse(3)
    before, began = await _transactions(bridge), time.perf_counter()
    await converse(messages)
    after_busy = await _transactions(bridge)
    await asyncio.sleep(time.perf_counter() - began)
    idle = await _transactions(bridge) - after_busy
    return {"messages": messages, "busy": after_busy - before, "idle": idle}


async def _transactions(bridge: Bridge) -> int:
    earlier = len(bridge.runner.logged(counted.EVENT))
    bridge.runner.process.send_signal(signal.SIGUSR1)
    (counts,) = await eventually(lambda: bridge.runner.logged(counted.EVENT)[earlier:])
    return int(counts["transactions"])
