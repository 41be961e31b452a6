"""Taking turns, so that drift in the machine hits every contestant alike."""

import asyncio
import random
import time
from collections.abc import Iterable, Iterator

from benchmarks.standin import StandIn
from bridge.demo.pouchy import Outcome, Simulator, Turn, echo

_THINK_SECONDS = 0.02
_REST_SECONDS = 0.06


def interleaved(names: Iterable[str], rounds: int) -> Iterator[tuple[int, str]]:
    """Every name once in each round, shuffled so that none always follows the same other."""
    order, dice = list(names), random.Random(0)
    for number in range(rounds):
        dice.shuffle(order)
        for name in order:
            yield number, name


async def rest() -> None:
    """A turn has a tail: the end of typing, the reply's echo, the last commit."""
    await asyncio.sleep(_REST_SECONDS)


async def outer_share(venue: StandIn, pouchy: Simulator, room: str) -> float:
    """One turn's milliseconds as the homeserver sees them, less the model's."""
    moments = []

    async def think(turn: Turn) -> Outcome:
        moments.append(time.perf_counter())
        await asyncio.sleep(_THINK_SECONDS)
        moments.append(time.perf_counter())
        return await echo(turn)

    pouchy.script = think
    synced, answered = await venue.trace(room)
    pouchy.script = echo
    asked, thought = moments
    return (asked - synced + answered - thought) * 1000
