"""The bridge's own share of a turn: from the sync to the send, less the backend's time."""

from typing import Any

from benchmarks.arena import Arena, Contestant, warm_chats
from benchmarks.stopwatch import readings, timed
from benchmarks.turns import interleaved, outer_share, rest

_WARM_UP_ROUNDS = 5


async def run(arena: Arena) -> dict[str, Any]:
    venue, turns = await arena.stand_in(), arena.size(200, quick=30)
    files = {name: arena.new_directory() / "readings" for name in ("bridge", "floor")}
    bridge = await arena.bridge(venue, command=timed(files["bridge"], "bridge"))
    floor = await arena.floor(venue, command=timed(files["floor"], "benchmarks.floor"))
    contestants: dict[str, Contestant] = {"bridge": bridge, "floor": floor}
    rooms = {name: (await warm_chats(each, 1))[0] for name, each in contestants.items()}
    for _, name in interleaved(rooms, _WARM_UP_ROUNDS):
        await venue.ask(rooms[name])
    await rest()
    for file in files.values():
        file.unlink()
    outer: dict[str, list[float]] = {name: [] for name in rooms}
    async with arena.measuring(bridge, "share"):
        for _, name in interleaved(rooms, turns):
            outer[name].append(await outer_share(venue, contestants[name].pouchy, rooms[name]))
            await rest()
    halves = {name: readings(file, turns) for name, file in files.items()}
    return {"halves": halves, "outer": outer}
