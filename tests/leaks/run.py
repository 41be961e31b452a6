"""Random stories, in which no request to a backend may hold a word that its visitor may not hear.

`make test-leaks` is the long form. A seed gives the same stories.
"""

import argparse
import asyncio
import random
import sys
import tempfile
from collections import Counter
from itertools import count
from pathlib import Path

import structlog
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.leaks.backends import BACKENDS
from tests.leaks.oracle import Oracle
from tests.leaks.story import ACTS, VISITORS, Story
from tests.relay.rig import open_rig

STEPS = 120
CALENDAR = """\
BEGIN:VCALENDAR
VERSION:2.0
BEGIN:VEVENT
UID:daily
DTSTART:20260101T120000Z
DTEND:20260101T133700Z
RRULE:FREQ=DAILY
SUMMARY:zqtitle0z
LOCATION:zqplace0z
ATTENDEE:mailto:zqguest0z@example.org
END:VEVENT
END:VCALENDAR
"""


def random_steps(seed, length=STEPS):
    dice = random.Random(seed)
    acts = dice.choices(list(ACTS), list(ACTS.values()), k=length)
    return [(act, dice.randrange(60), dice.randrange(60)) for act in acts]


async def act_out(directory, kind, steps):
    """Gives the oracle, and the number of turns."""

    async def calendar(_):
        return web.Response(text=CALENDAR, content_type="text/calendar")

    oracle = Oracle()
    async with open_rig(directory) as rig, RawTestServer(calendar) as server:
        backend = rig.companions["it"] = kind(rig, oracle)
        async with backend.serving(calendar={"private_hosts": [f"127.0.0.1:{server.port}"]}):
            await rig.command(f"!login it {backend.token}")
            await rig.command("!timezone UTC")
            await rig.command(f"!calendar {server.make_url('/zqaddress0z.ics')}")
            chats = [await rig.chat(who, is_linked=at % 2) for at, who in enumerate(VISITORS)]
            story = Story(rig, oracle, [*chats, await rig.chat(VISITORS[0], is_linked=True)])
            for act, *numbers in steps:
                await act(story, *numbers)
            assert not rig.notices("Something went wrong")
    return oracle, backend.turns


async def main(wanted, first_seed):
    turns, heard = Counter(), Counter()
    for seed in count(first_seed):
        if turns.total() >= wanted:
            break
        kind = BACKENDS[seed % len(BACKENDS)]
        with tempfile.TemporaryDirectory() as directory:
            oracle, taken = await act_out(Path(directory), kind, random_steps(seed))
        if oracle.leaks:
            sys.exit(f"Seed {seed}, on {kind.__name__}: {oracle.leaks[0]}")
        turns[kind.__name__] += taken
        heard += oracle.heard
    print(f"No leak in {turns.total():,} turns, in {seed - first_seed} stories: {dict(turns)}")
    print(f"Words that were rightly heard: {dict(heard)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0, help="that of the first story")
    options = parser.parse_args()
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    asyncio.run(main(options.turns, options.seed))
