"""The bridge's own share of a turn: from the sync to the send, less the backend's time."""

from typing import Any

from benchmarks.arena import Arena, Contestant, warm_chats
from benchmarks.turns import interleaved, own_share, rest

_WARM_UP_ROUNDS = 5


async def run(arena: Arena) -> dict[str, Any]:
    venue = await arena.stand_in()
    bridge = await arena.bridge(venue)
    contestants: dict[str, Contestant] = {"bridge": bridge, "floor": await arena.floor(venue)}
    rooms = {name: (await warm_chats(each, 1))[0] for name, each in contestants.items()}
    for _, name in interleaved(rooms, _WARM_UP_ROUNDS):
        await venue.ask(rooms[name])
    halves: dict[str, list[tuple[float, float]]] = {name: [] for name in rooms}
    async with arena.measuring(bridge, "share"):
        for _, name in interleaved(rooms, arena.size(120, quick=30)):
            await rest()
            halves[name].append(await own_share(venue, contestants[name].pouchy, rooms[name]))
    return {"halves": halves}
