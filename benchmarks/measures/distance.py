"""One owner's chats, all at once, with PostgreSQL next door and with it far away."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from benchmarks.arena import Arena, for_each, warm_chats
from benchmarks.turns import interleaved
from benchmarks.usage import until_quiet
from tests.support.postgres import Postgres

_CHATS = 16
_ROUND_TRIP_MILLISECONDS = 5
_WARM_UP_ROUNDS = 5
"""Each connection of the pool has to open, and to prepare its statements."""


async def run(arena: Arena) -> dict[str, Any]:
    venue, postgres = await arena.stand_in(), arena.stack.enter_context(Postgres())
    far_port = await arena.stack.enter_async_context(_delaying(postgres.port))
    addresses = {
        "near": postgres.new_database(),
        "far": postgres.new_database().replace(f":{postgres.port}/", f":{far_port}/"),
    }
    bridges = {
        name: await arena.bridge(venue, database=address, secret_key=secrets.token_hex())
        for name, address in addresses.items()
    }
    rooms = {
        name: await warm_chats(each, _CHATS, per_owner=_CHATS) for name, each in bridges.items()
    }

    async def burst(name: str) -> float:
        await until_quiet(bridges[name].pid)
        began = time.perf_counter()
        await for_each(rooms[name], venue.ask, at_once=_CHATS)
        milliseconds = (time.perf_counter() - began) * 1000
        await until_quiet(bridges[name].pid)
        return milliseconds

    for _, name in interleaved(rooms, _WARM_UP_ROUNDS):
        await burst(name)
    samples: dict[str, list[float]] = {name: [] for name in rooms}
    async with arena.measuring(bridges["far"], "distance"):
        for _, name in interleaved(rooms, arena.size(30, quick=5)):
            samples[name].append(await burst(name))
    return {"chats": _CHATS, "round_trip": _ROUND_TRIP_MILLISECONDS, "milliseconds": samples}


@asynccontextmanager
async def _delaying(port: int) -> AsyncIterator[int]:
    """A port that leads to the other one, and holds up each request by a round trip."""

    async def carry(source: asyncio.StreamReader, target: asyncio.StreamWriter, ms: int) -> None:
        with suppress(ConnectionError):
            while data := await source.read(65536):
                await asyncio.sleep(ms / 1000)
                if not target.is_closing():
                    target.write(data)
        target.close()

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        requests = carry(reader, far_writer, _ROUND_TRIP_MILLISECONDS)
        await asyncio.gather(requests, carry(far_reader, writer, 0))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1]
