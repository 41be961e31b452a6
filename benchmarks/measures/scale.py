"""Memory and processor time of ever more warm conversations, each with a live stream over TLS."""

import asyncio
import gc
import math
import time
from typing import Any

from benchmarks.arena import Arena, Bridge, for_each, say, warm_chats
from benchmarks.seeding import add_conversations, store_of
from benchmarks.standin import StandIn
from benchmarks.tls import TlsSimulator
from benchmarks.usage import idle_cost, megabytes, until_drained
from benchmarks.venue import BenchmarkError

_PER_OWNER = 100
_AT_ONCE = 50
_BATCH = 1_000
_SLOWER_PINGS = 4
_LEAST_STREAMS = 0.95
"""A few are always between two windows."""
_LEAST_PINGS = 0.75
"""The report charges the bridge for missing pings. With fewer, that would be a guess."""


async def run(arena: Arena) -> dict[str, Any]:
    sizes = arena.size((100, 1_000, 10_000), quick=(50, 100, 150))
    # With the usual thresholds, the simulator spends its time on collections and pings late.
    arena.stack.callback(gc.set_threshold, *gc.get_threshold())
    gc.set_threshold(50_000, 50, 100)
    venue, pouchy = await arena.stand_in(), await arena.stack.enter_async_context(TlsSimulator())
    pouchy.settings.window = arena.size(45, quick=6)
    bridge = await arena.bridge(venue, pouchy=pouchy, sessions={"idle": "1d"})
    await _trust_the_ca(bridge, pouchy)
    rooms = await _seed(bridge, venue, sizes[-1])
    steps = []
    for warm, size in zip((0, *sizes), sizes, strict=False):
        await _warm(bridge, rooms[warm:size])
        async with arena.measuring(bridge, f"scale-{size}"):
            steps.append(step := {"conversations": size} | await _idle(bridge, pouchy))
        say(", ".join(f"{key} {value:g}" for key, value in step.items()))
        check_load(step, pouchy.settings.window / pouchy.settings.ping_interval)
    return {"steps": steps, "has_tls": True}


def check_load(step: dict[str, float], pings_per_window: float) -> None:
    """Closed streams, or a simulator that is itself busy, would flatter the bridge."""
    size = step["conversations"]
    for key, due, least in (
        ("streams", size, _LEAST_STREAMS),
        ("reconnects", size, _LEAST_STREAMS),
        ("pings", size * pings_per_window, _LEAST_PINGS),
    ):
        if step[key] < due * least:
            raise BenchmarkError(f"only {step[key]:,.0f} of {due:,.0f} {key}; is the machine busy?")
    if step["broken"]:
        raise BenchmarkError(f"{step['broken']:,.0f} streams broke; is the machine busy?")


async def _trust_the_ca(bridge: Bridge, pouchy: TlsSimulator) -> None:
    """The bridge must first refuse the certificate, which shows that it checks it."""
    login = f"!login {pouchy.issue_token()}"
    await bridge.venue.command(
        bridge.venue.register("owner"), bridge.bot, login, "could not connect"
    )
    if pouchy.tls_handshakes:
        raise BenchmarkError("the bridge took a certificate from an unknown CA")
    await bridge.runner.stop()
    bridge.runner.command = pouchy.trusting_command(bridge.runner.directory)
    await bridge.runner.start()


async def _seed(bridge: Bridge, venue: StandIn, count: int) -> list[str]:
    rooms = await warm_chats(bridge, 1)
    owners = await for_each(range(0, count, _PER_OWNER), lambda _: bridge.new_owner())
    await bridge.runner.stop()
    chats = []
    for number in range(1, count):
        owner = owners[number // _PER_OWNER]
        rooms.append(room := venue.old_chat(owner, bridge.bot))
        chats.append((room, owner, venue.visitors[room]))
    with store_of(bridge) as store:
        add_conversations(store, chats)
    await bridge.runner.start()
    return rooms


async def _warm(bridge: Bridge, rooms: list[str]) -> None:
    """Meanwhile pings are rarer and no window ends, to leave the processor to the turns."""
    settings, began = bridge.pouchy.settings, time.monotonic()
    window, settings.window = settings.window, math.inf
    settings.ping_interval *= _SLOWER_PINGS
    for first in range(0, len(rooms), _BATCH):
        await for_each(rooms[first : first + _BATCH], bridge.venue.ask, _AT_ONCE)
        say(f"{len(bridge.pouchy.streams):,} streams are open, in {megabytes(bridge.pid):.0f} MB")
    await until_drained(bridge.runner.url)
    settings.ping_interval /= _SLOWER_PINGS
    # The windows shrink back over the length of one, so that they do not all end at once.
    excess = time.monotonic() - began
    for seconds_left in reversed(range(int(window))):
        settings.window = window + excess * seconds_left / window
        await asyncio.sleep(1)


async def _idle(bridge: Bridge, pouchy: TlsSimulator) -> dict[str, float]:
    """One window's cost, what happened in it, and the mean number of open streams."""

    def counts() -> dict[str, int]:
        return {
            "pings": sum(session.pings for session in pouchy.sessions.values()),
            "reconnects": pouchy.requests.count("stream"),
            "tls_handshakes": pouchy.tls_handshakes,
        }

    broken = len(bridge.runner.logged("stream broke"))
    before, streams = counts(), []
    async with asyncio.TaskGroup() as tasks:
        cost = tasks.create_task(idle_cost(bridge.pid, pouchy.settings.window))
        while not cost.done():
            streams.append(len(pouchy.streams))
            await asyncio.wait([cost], timeout=0.5)
    return {
        **cost.result(),
        **{key: count - before[key] for key, count in counts().items()},
        "streams": sum(streams) / len(streams),
        "broken": len(bridge.runner.logged("stream broke")) - broken,
    }
