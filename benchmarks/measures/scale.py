"""Memory and processor time of ever more warm conversations, each with a live stream."""

import asyncio
from typing import Any

from benchmarks.arena import Arena, Bridge, for_each, say, warm_chats
from benchmarks.seeding import add_conversations, store_of
from benchmarks.usage import idle_cost, until_drained
from benchmarks.venue import BenchmarkError

_PER_OWNER = 100
_AT_ONCE = 50
_BATCH = 1_000
_SLOWER_PINGS = 4


async def run(arena: Arena) -> dict[str, Any]:
    sizes = arena.size((100, 1_000, 10_000), quick=(10, 50, 150))
    venue = await arena.stand_in()
    bridge = await arena.bridge(venue, sessions={"idle": "1d"})
    window = bridge.pouchy.settings.window = arena.size(45, quick=3)
    rooms = await warm_chats(bridge, 1)
    owners = await for_each(range(0, sizes[-1], _PER_OWNER), lambda _: bridge.new_owner())
    await bridge.runner.stop()
    chats = []
    for number in range(1, sizes[-1]):
        owner = owners[number // _PER_OWNER]
        rooms.append(room := venue.old_chat(owner, bridge.bot))
        chats.append((room, owner, venue.visitors[room]))
    with store_of(bridge) as store:
        add_conversations(store, chats)
    await bridge.runner.start()

    steps = []
    for warm, size in zip((0, *sizes), sizes, strict=False):
        await _warm(bridge, rooms[warm:size])
        bridge.pouchy.requests.clear()
        pings = _pings(bridge)
        async with arena.measuring(bridge, f"scale-{size}"):
            cost = await idle_cost(bridge.pid, window)
        cost["pings"] = _pings(bridge) - pings
        streams, reconnects = len(bridge.pouchy.streams), bridge.pouchy.requests.count("stream")
        if streams < size * 0.9:  # A few are always between two windows.
            raise BenchmarkError(f"only {streams} of {size} streams are open")
        steps.append({"conversations": size, "streams": streams, "reconnects": reconnects} | cost)
    return {"steps": steps}


def _pings(bridge: Bridge) -> int:
    """A simulator that is itself busy sends fewer, which would flatter the bridge."""
    return sum(session.pings for session in bridge.pouchy.sessions.values())


async def _warm(bridge: Bridge, rooms: list[str]) -> None:
    """Pings are rarer meanwhile, to leave the processor to the turns."""
    settings = bridge.pouchy.settings
    settings.ping_interval *= _SLOWER_PINGS
    for first in range(0, len(rooms), _BATCH):
        await for_each(rooms[first : first + _BATCH], bridge.venue.ask, _AT_ONCE)
        say(f"{len(bridge.pouchy.streams):,} streams are open")
    await until_drained(bridge.runner.url)
    last_slow_ping = settings.ping_interval
    settings.ping_interval /= _SLOWER_PINGS
    await asyncio.sleep(last_slow_ping)
