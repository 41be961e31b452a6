"""The limits of the process itself, on the benchmarks' stand-in for a homeserver."""

import asyncio
import json
import os
import sys
from contextlib import AsyncExitStack

from benchmarks.arena import Arena, for_each, warm_chats
from benchmarks.seeding import add_conversations, store_of
from benchmarks.usage import descriptors
from bridge import open_files

CHATS = 1500


async def test_1500_chats_are_answered_with_1024_files_and_a_log_that_nobody_reads(tmp_path):
    open_files.raise_limit()  # The simulator holds the other end of each socket.
    os.mkfifo(pipe := tmp_path / "log")
    async with AsyncExitStack() as stack:
        log = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
        stack.callback(os.close, log)
        arena = Arena(stack, tmp_path, is_quick=False, profile=None)
        venue = await arena.stand_in()
        bridge = await arena.bridge(venue)
        await warm_chats(bridge, 1)
        owners = await for_each(range(CHATS // 100), lambda _: bridge.new_owner())
        await bridge.runner.stop()
        rooms = {venue.old_chat(owner, bridge.bot): owner for owner in owners * 100}
        with store_of(bridge) as store:
            add_conversations(store, [(it, rooms[it], venue.visitors[it]) for it in rooms])
        capped = f'ulimit -Sn 256 && ulimit -Hn 1024 && exec "$@" 2>{pipe}'
        bridge.runner.command = ["sh", "-c", capped, "sh", sys.executable, "-m", "bridge"]
        await bridge.runner.start()
        in_use = []

        async def ask(room):
            await venue.ask(room)
            in_use.append(descriptors(bridge.pid))

        await for_each(rooms, ask, at_once=50)

        assert await bridge.runner.status("/healthz") == 200
        dropped = (await bridge.runner.metrics())["dailiao_log_lines_dropped_total"]
        print(f"\nat most {max(in_use)} open files; {dropped:.0f} lines dropped")
        os.set_blocking(log, True)
        lines = await asyncio.wait_for(asyncio.to_thread(read_until, log, "log lines dropped"), 60)

    assert lines[-1]["count"] >= dropped > 0
    assert [line["limit"] for line in lines if line["event"] == "short of open files"] == [1024]


def read_until(descriptor, event):
    lines = []
    with os.fdopen(descriptor, closefd=False) as log:
        while not lines or lines[-1]["event"] != event:
            lines.append(json.loads(log.readline()))
    return lines
