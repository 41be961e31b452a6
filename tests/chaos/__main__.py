"""`make chaos`: the full run. It exits with 0 only if every count is 0."""

import argparse
import asyncio
import logging
import pickle
import shutil
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

from tests.chaos import report
from tests.chaos.faults import OF_POSTGRES, SHARES
from tests.chaos.guard import go_on_guarded
from tests.chaos.manner import Manner
from tests.chaos.plants import PLANTS
from tests.chaos.rig import open_rig
from tests.chaos.run import plan, some_faults, some_noes, weather
from tests.chaos.script import Script
from tests.chaos.servers import Servers, two_synapses
from tests.support.postgres import Postgres

_LONGEST_THOUGHT = 1.0
_MESSAGES_PER_NO = 80
_MOST_EXCUSED = 0.25


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options():
    parser = argparse.ArgumentParser(
        prog="make chaos", formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--seed", type=int, default=1, help="decides the messages and the faults")
    add("--messages", type=positive, default=10_000, help="and more, until every fault strikes")
    add("--conversations", type=positive, default=56, help="of the four kinds in turn")
    add("--faults", type=positive, default=250, help="of all kinds, in fixed shares")
    add("--rate", type=positive, default=12, help="the most messages in a second")
    add("--minutes", type=positive, default=45, help="a run that takes longer fails")
    add("--sqlite", action="store_true", help="instead of PostgreSQL")
    add("--plant", choices=PLANTS, help="break the bridge, to see the checker object")
    add("--chart", type=Path, help="an SVG file to draw the run in")
    return parser.parse_args()


async def run(options, directory, servers):
    kinds = [kind for kind in SHARES if servers.postgres or kind not in OF_POSTGRES]
    faults = some_faults(options.faults, kinds)
    noes = some_noes(options.messages // _MESSAGES_PER_NO)
    steps = plan(options.seed, options.conversations, options.messages, faults, noes)
    script = Script(options.seed, _LONGEST_THOUGHT)
    async with (
        asyncio.timeout(options.minutes * 60),
        open_rig(directory, servers, script, options.conversations, patch=options.plant) as rig,
    ):
        progress = asyncio.create_task(show_progress(rig))
        outcome = await weather(rig, steps, Manner(options.rate))
        progress.cancel()
        return outcome


async def show_progress(rig):
    while True:
        print(f"{rig.written.total()} messages, {len(rig.script.bills)} turns", flush=True)
        await asyncio.sleep(30)


def main():
    options, began = parse_options(), time.monotonic()
    logging.getLogger("nio").setLevel(logging.CRITICAL)  # The checker counts what it cannot read.
    directory = Path(tempfile.mkdtemp(prefix="dailiao-chaos-"))
    print(f"Seed {options.seed}. The logs are in {directory}, and stay if the run fails.")
    go_on_guarded()
    with (
        two_synapses(directory / "synapse") as (near, far),
        nullcontext() if options.sqlite else Postgres() as postgres,
    ):
        outcome = asyncio.run(run(options, directory, Servers(near, far, postgres)))
    (directory / "evidence.pickle").write_bytes(pickle.dumps(outcome.evidence))
    print(report.summary(outcome))
    print(f"It took {(time.monotonic() - began) / 60:.1f} minutes.")
    if options.chart:
        options.chart.write_text(report.chart(outcome))
    if outcome.verdict.wrongs.found():
        sys.exit(1)
    if len(outcome.struck) < options.faults:
        sys.exit("Some of the faults never struck, though the visitors went on writing.")
    if len(outcome.verdict.excused) > _MOST_EXCUSED * len(outcome.verdict.asked_at):
        sys.exit("So many messages were excused that the run shows little.")
    shutil.rmtree(directory)


main()
