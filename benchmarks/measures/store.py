"""Start-up and a turn's cost with a great many finished messages in the store, and with none."""

import asyncio
import time
from typing import Any

from benchmarks.arena import Arena, Bridge, say, warm_chats
from benchmarks.seeding import add_conversations, add_history, store_of
from benchmarks.stopwatch import readings, timed
from benchmarks.turns import interleaved, outer_share, rest
from benchmarks.usage import until_quiet

_CONVERSATIONS = 2_000
_PER_OWNER = 5
"""So a million messages in six days keep each owner just within the default daily limit."""


async def run(arena: Arena) -> dict[str, Any]:
    venue, messages = await arena.stand_in(), arena.size(1_000_000, quick=10_000)
    files = {name: arena.new_directory() / "readings" for name in ("empty", "full")}
    bridges = {
        name: await arena.bridge(venue, command=timed(file, "bridge"))
        for name, file in files.items()
    }
    rooms = {name: (await warm_chats(each, _PER_OWNER))[0] for name, each in bridges.items()}
    for bridge in bridges.values():
        await until_quiet(bridge.pid)
        await bridge.runner.stop()
    say(f"storing {messages:,} messages")
    await asyncio.to_thread(_fill, bridges["full"], messages)

    starts: dict[str, list[float]] = {name: [] for name in bridges}
    for _, name in interleaved(bridges, arena.size(5, quick=1)):
        began = time.perf_counter()
        await bridges[name].runner.spawn()
        await venue.ask(rooms[name])
        starts[name].append((time.perf_counter() - began) * 1000)
        await until_quiet(bridges[name].pid)
        await bridges[name].runner.stop()

    for name, bridge in bridges.items():
        await bridge.runner.start()
        await venue.ask(rooms[name])
    await rest()
    count = arena.size(80, quick=10)
    for file in files.values():
        file.unlink()
    async with arena.measuring(bridges["full"], "store"):
        for _, name in interleaved(bridges, count):
            await outer_share(venue, bridges[name].pouchy, rooms[name])
            await rest()
    turns = {name: list(map(sum, readings(file, count))) for name, file in files.items()}
    return {"messages": messages, "start_milliseconds": starts, "turn_milliseconds": turns}


def _fill(bridge: Bridge, messages: int) -> None:
    others = [
        (f"!old-{n}", f"@old-owner-{n // _PER_OWNER}:localhost", f"@old-visitor-{n}:localhost")
        for n in range(_PER_OWNER, _CONVERSATIONS)
    ]
    with store_of(bridge) as store:
        add_conversations(store, others)
        add_history(store, messages)
