"""What a second replica adds: the same linked owners' load on one process, and on two."""

import asyncio
import secrets
from dataclasses import dataclass
from typing import Any

from benchmarks.arena import ANY_APPSERVICE, Arena, for_each, say
from benchmarks.measures.throughput import burst
from benchmarks.standin import StandIn
from benchmarks.turns import interleaved
from benchmarks.usage import gauge, megabytes, until_quiet
from benchmarks.venue import PATIENCE_SECONDS, BenchmarkError
from tests.support.postgres import Postgres
from tests.support.process import BridgeProcess

_CHATS_PER_OWNER = 2


@dataclass(frozen=True, slots=True)
class _Deployment:
    replicas: list[BridgeProcess]
    rooms: list[str]
    accounts: list[int]
    """How many each replica holds, the bot among them."""

    @property
    def pids(self) -> dict[str, int]:
        return {f"replica {n}": each.process.pid for n, each in enumerate(self.replicas, 1)}


async def run(arena: Arena) -> dict[str, Any]:
    venue, postgres = await arena.stand_in(), arena.stack.enter_context(Postgres())
    owners = arena.size(100, quick=10)
    deployments = {
        name: await _deploy(arena, venue, postgres.new_database(), size, owners)
        for name, size in (("one", 1), ("two", 2))
    }
    say("measuring replicas")
    rounds: dict[str, list[dict[str, float]]] = {name: [] for name in deployments}
    for _, name in interleaved(deployments, arena.size(10, quick=2)):
        deployment = deployments[name]
        rounds[name].append(await burst(venue, deployment.rooms, deployment.pids))
        if await _accounts(deployment.replicas) != deployment.accounts:
            raise BenchmarkError("accounts moved during a round")
    return {
        "owners": owners,
        "rooms": owners * _CHATS_PER_OWNER,
        "rounds": rounds,
        "accounts": {name: each.accounts for name, each in deployments.items()},
        "megabytes": {
            name: {key: megabytes(pid) for key, pid in each.pids.items()}
            for name, each in deployments.items()
        },
    }


async def _deploy(
    arena: Arena, venue: StandIn, database: str, size: int, owner_count: int
) -> _Deployment:
    bridge = await arena.bridge(
        venue, matrix=ANY_APPSERVICE, database=database, secret_key=secrets.token_hex()
    )
    replicas = [bridge.runner, *[await arena.replica(bridge) for _ in range(size - 1)]]
    owners = await for_each(range(owner_count), lambda _: bridge.new_linked_owner())
    await for_each(owners, venue.until_syncing)
    accounts = await _until_shared(replicas, owner_count + 1)
    rooms = [venue.direct_chat(owner) for owner in owners * _CHATS_PER_OWNER]
    await for_each(rooms, venue.ask)
    for replica in replicas:
        await until_quiet(replica.process.pid)
    return _Deployment(replicas, rooms, accounts)


async def _until_shared(replicas: list[BridgeProcess], total: int) -> list[int]:
    async with asyncio.timeout(PATIENCE_SECONDS):
        while sum(held := await _accounts(replicas)) != total or max(held) - min(held) > 1:  # noqa: ASYNC110
            await asyncio.sleep(0.25)
    return held


async def _accounts(replicas: list[BridgeProcess]) -> list[int]:
    """In any state, since a round's load can make an account lag."""
    return [int(sum(await gauge(each.url, "dailiao_accounts"))) for each in replicas]
