"""Memory and processor time of idle linked accounts, each with a sync and one warm conversation."""

from typing import Any

from benchmarks.arena import ANY_APPSERVICE, Arena, for_each
from benchmarks.usage import idle_cost, until_quiet


async def run(arena: Arena) -> dict[str, Any]:
    venue, accounts = await arena.stand_in(), arena.size(200, quick=10)
    bridge = await arena.bridge(venue, matrix=ANY_APPSERVICE)

    async def link(_: int) -> None:
        owner = await bridge.new_linked_owner()
        await venue.until_syncing(owner)
        await venue.ask(venue.direct_chat(owner))

    await for_each(range(accounts), link)
    await until_quiet(bridge.pid)
    async with arena.measuring(bridge, "linked"):
        return {"accounts": accounts} | await idle_cost(bridge.pid, arena.size(45, quick=3))
