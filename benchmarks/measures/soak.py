"""Memory, tasks and file descriptors under light, steady traffic, across many stream windows."""

import asyncio
import signal
import time
from itertools import chain, cycle
from typing import Any

from benchmarks import counted
from benchmarks.arena import Arena, warm_chats
from benchmarks.standin import StandIn
from benchmarks.usage import descriptors, megabytes
from benchmarks.venue import BenchmarkError

_SAMPLES = 120


async def run(arena: Arena) -> dict[str, Any]:
    seconds, window, idle = arena.size((1200, 45, 60), quick=(24, 2, 4))
    venue = await arena.stand_in()
    bridge = await arena.bridge(venue, command=counted.COMMAND, sessions={"idle": f"{idle}s"})
    bridge.pouchy.settings.window = window
    # At a turn a second for each kind, a regular's session stays open and a rare one's does not.
    regulars = await warm_chats(bridge, idle * 3 // 4)
    rare = await warm_chats(bridge, idle * 2)
    rooms = list(chain.from_iterable(zip(cycle(regulars), rare * 3)))
    sizes, open_files, began = [], [], time.monotonic()
    async with arena.measuring(bridge, "soak"), asyncio.TaskGroup() as tasks:
        traffic = tasks.create_task(_write(venue, rooms))
        for number in range(1, _SAMPLES + 1):
            await asyncio.sleep(began + seconds * number / _SAMPLES - time.monotonic())
            sizes.append(megabytes(bridge.pid))
            open_files.append(descriptors(bridge.pid))
            bridge.runner.process.send_signal(signal.SIGUSR1)
        traffic.cancel()
    counts = [entry["tasks"] for entry in bridge.runner.logged(counted.EVENT)]
    if len(counts) < _SAMPLES * 0.9:
        raise BenchmarkError(f"the bridge counted its tasks only {len(counts)} times")
    return {
        "minutes": seconds / 60,
        "turns": len(bridge.pouchy.ledger),
        "streams_opened": bridge.pouchy.requests.count("stream"),
        "sessions_ended": len(bridge.pouchy.ended),
        "megabytes": sizes,
        "tasks": counts,
        "descriptors": open_files,
    }


async def _write(venue: StandIn, rooms: list[str]) -> None:
    for room in cycle(rooms):
        await asyncio.sleep(max(0, 0.5 - await venue.ask(room)))
