"""Replies per second with many rooms busy at once: on Synapse, on the stand-in, on PostgreSQL."""

import secrets
import time
from typing import Any

from benchmarks.arena import Arena, Bridge, for_each, warm_chats
from benchmarks.turns import interleaved
from benchmarks.usage import cpu_seconds, until_quiet
from benchmarks.venue import Venue
from tests.support.postgres import Postgres

_TURNS_PER_ROOM = 2


async def on_synapse(arena: Arena) -> dict[str, Any]:
    venue = await arena.synapse()
    baselines = {"floor": await arena.floor(venue)}
    return await _race(arena, "throughput", await arena.bridge(venue), baselines, 200, quick=20)


async def on_stand_in(arena: Arena) -> dict[str, Any]:
    venue = await arena.stand_in()
    baselines = {
        "floor": await arena.floor(venue),
        "reference, pushing": await arena.reference(venue),
        "reference, polling": await arena.reference(venue, polls=True),
    }
    return await _race(arena, "ceiling", await arena.bridge(venue), baselines, 200, quick=50)


async def on_postgresql(arena: Arena) -> dict[str, Any]:
    venue, database = await arena.stand_in(), arena.stack.enter_context(Postgres()).new_database()
    bridge = await arena.bridge(venue, database=database, secret_key=secrets.token_hex())
    baselines = {"SQLite": await arena.bridge(venue)}
    return await _race(arena, "postgresql", bridge, baselines, 200, quick=50)


async def _race(
    arena: Arena, title: str, bridge: Bridge, baselines: dict[str, Any], full: int, quick: int
) -> dict[str, Any]:
    count, contestants = arena.size(full, quick), {"bridge": bridge, **baselines}
    rooms = {name: await warm_chats(each, count) for name, each in contestants.items()}
    await until_quiet(bridge.pid)
    rounds: dict[str, list[dict[str, float]]] = {name: [] for name in rooms}
    async with arena.measuring(bridge, title):
        for _, name in interleaved(rooms, arena.size(10, quick=2)):
            pids = {
                "cpu_seconds": contestants[name].pid,
                "homeserver_cpu_seconds": bridge.venue.pid,
            }
            rounds[name].append(await burst(bridge.venue, rooms[name], pids))
    return {"rooms": count, "rounds": rounds}


async def burst(venue: Venue, rooms: list[str], pids: dict[str, int]) -> dict[str, float]:
    """One round. Each process's processor time, the round's tail included, goes under its key."""

    async def converse(room: str) -> None:
        for _ in range(_TURNS_PER_ROOM):
            await venue.ask(room)

    began, used = time.perf_counter(), {key: cpu_seconds(pid) for key, pid in pids.items()}
    await for_each(rooms, converse, at_once=len(rooms))
    seconds = time.perf_counter() - began
    for pid in pids.values():
        await until_quiet(pid)
    return {
        "replies": len(rooms) * _TURNS_PER_ROOM,
        "seconds": seconds,
        **{key: cpu_seconds(pid) - used[key] for key, pid in pids.items()},
    }
