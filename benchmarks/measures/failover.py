"""Two replicas on PostgreSQL: from killing the bot's holder to the reply to the next message."""

import secrets
import time
from typing import Any

from benchmarks.arena import Arena
from benchmarks.usage import gauge, until_quiet
from benchmarks.venue import BenchmarkError
from tests.support.postgres import Postgres
from tests.support.process import BridgeProcess


async def run(arena: Arena) -> dict[str, Any]:
    database = arena.stack.enter_context(Postgres()).new_database()
    venue = await arena.synapse()
    bridge = await arena.bridge(venue, database=database, secret_key=secrets.token_hex())
    room = await venue.open_chat(await bridge.new_owner(), bridge.bot, is_encrypted=True)
    await venue.ask(room)
    holder, seconds = bridge.runner, []
    for _ in range(arena.size(3, quick=1)):
        standby = await arena.replica(bridge)
        await until_quiet(standby.process.pid)
        if await _holds_bot(standby):
            holder, standby = standby, holder
        if not await _holds_bot(holder):
            raise BenchmarkError("neither replica holds the bot")
        began = time.perf_counter()
        await holder.kill()
        await venue.ask(room)
        seconds.append(time.perf_counter() - began)
        holder = standby
    return {"seconds": seconds}


async def _holds_bot(replica: BridgeProcess) -> bool:
    """No account is linked here, so one that syncs is the bot."""
    return await gauge(replica.url, "dailiao_accounts", state="syncing") == [1]
