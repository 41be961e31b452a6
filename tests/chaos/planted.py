"""`python -m tests.chaos.planted [NAME...]`: a short run with each plant, and one with none.

It exits with 0 only if each plant raises its counts, and the whole bridge raises none.
"""

import asyncio
import logging
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from tests.chaos.faults import POUCHY_LOST
from tests.chaos.guard import go_on_guarded
from tests.chaos.manner import BRISK
from tests.chaos.orders import OFF, PAUSE, TAKEOVER
from tests.chaos.plants import PLANTS
from tests.chaos.rig import open_rig
from tests.chaos.run import weather
from tests.chaos.script import Script
from tests.chaos.servers import Servers, synapse
from tests.support.proxy import error

_CHATS = [*range(8)]
_MANNER = replace(BRISK, per_second=6, verdicts=("!drop",), asking_share=0, silence=6)
# Chat 0 is with Pouchy, and 5 is another owner's, with the model. Chat 4 is in draft mode.
_STEPS = [
    *[POUCHY_LOST] * 4,  # The reply may come by the stream instead, and then nothing is repeated.
    *(*[0] * 5, *_CHATS * 3),
    *(0, OFF, 5, TAKEOVER, *[0, 5] * 24),
    *(2, PAUSE, *[2, 6] * 18),
]
_PATIENCE = 20


async def try_plant(name, directory, servers):
    directory.mkdir()
    async with open_rig(directory, servers, Script(1, 0.5), len(_CHATS), patch=name) as rig:
        rig.patience = _PATIENCE
        reply = f"{rig.conversations[0].room}/send/"
        rig.gateway.on(reply, error(504, "M_UNKNOWN"), after_effect=True)
        wrongs = (await weather(rig, _STEPS, _MANNER)).verdict.wrongs.found()
    is_as_due = wrongs.keys() >= set(PLANTS[name].counts) if name else not wrongs
    counts = ", ".join(f"{count.replace('_', ' ')} {len(cases)}" for count, cases in wrongs.items())
    print(f"{'ok' if is_as_due else 'FAILED':8}{name or 'no plant':26}{counts}", flush=True)
    return is_as_due


def main():
    if unknown := set(sys.argv[1:]) - PLANTS.keys():
        sys.exit(f"There is no plant {unknown.pop()}. There are: {', '.join(PLANTS)}")
    logging.getLogger("nio").setLevel(logging.CRITICAL)
    go_on_guarded()
    directory = Path(tempfile.mkdtemp())
    with synapse(directory / "synapse") as homeserver:
        results = [
            asyncio.run(try_plant(name, directory / f"{place}", Servers(homeserver)))
            for place, name in enumerate(sys.argv[1:] or [None, *PLANTS])
        ]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
