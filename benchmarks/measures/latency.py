"""Message to reply on a real Synapse, plain and encrypted."""

from typing import Any

from benchmarks.arena import Arena, Contestant
from benchmarks.turns import interleaved, rest

_WARM_UP_ROUNDS = 3
_POLLING = "reference, polling"
_POLLING_EVERY = 10


async def run(arena: Arena) -> dict[str, Any]:
    venue = await arena.synapse()
    bridge = await arena.bridge(venue)
    contestants: dict[str, Contestant] = {
        "bridge": bridge,
        "floor": await arena.floor(venue),
        "bridge, encrypted": bridge,
        "floor, encrypted": await arena.floor(venue, is_encrypted=True),
        "reference, pushing": await arena.reference(venue),
        _POLLING: await arena.reference(venue, polls=True),
    }
    rooms = {
        name: await venue.open_chat(
            await each.new_owner(), each.bot, is_encrypted=name.endswith("encrypted")
        )
        for name, each in contestants.items()
    }
    for _, name in interleaved(rooms, _WARM_UP_ROUNDS):
        await venue.ask(rooms[name])
    samples: dict[str, list[float]] = {name: [] for name in rooms}
    async with arena.measuring(bridge, "latency"):
        for number, name in interleaved(rooms, arena.size(200, quick=20)):
            if name != _POLLING or number % _POLLING_EVERY == 0:
                await rest()
                samples[name].append(await venue.ask(rooms[name]) * 1000)
    return {"milliseconds": samples}
