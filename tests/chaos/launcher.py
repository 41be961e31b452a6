"""Runs the bridge with a defect patched in: `launcher.py DEFECT run --config FILE`."""

import json
import os
import signal
import sys
import threading
from pathlib import Path

from bridge.cli.commands import cli
from bridge.companions.pouchy.api import Api
from bridge.core.events import ON_BEHALF_OF
from bridge.matrix.account import Account
from bridge.matrix.crypto.peers import Peers
from bridge.relay.intake.batches import Intake
from bridge.store.queries.inbox import Inbox
from bridge.store.queries.outbox import Outbox
from bridge.store.queries.turns import Turns
from tests.chaos.plants import PLANTS

_CRASHED = 86
TRIGGER = "crash-at"
"""A file beside the config. It names the step at which to crash, and is removed by the crash."""


def _always(*_):
    return True


def _has_messages(_intake, batch):
    return any(hasattr(event, "text") for each in batch.activities for event in each.events)


def _is_reply(_account, _room, content, *_):
    return ON_BEHALF_OF in content


STEPS = {
    # Out of its place, since only the first reply in a room shares one.
    "a room key is shared": ("after", Peers, "send_encrypted", _always),
    "the message is in the inbox, uncommitted": ("after", Inbox, "add", _always),
    "the sync is committed": ("after", Intake, "receive", _has_messages),
    "the turn is stored, uncommitted": ("after", Inbox, "assign", _always),
    "the turn is committed": ("before", Api, "send_input", _always),
    "the companion has replied": ("after", Api, "send_input", _always),
    "the reply is in the outbox, uncommitted": ("after", Outbox, "add_reply", _always),
    "the reply is committed": ("before", Account, "send", _is_reply),
    "the reply is sent": ("after", Account, "send", _is_reply),
    "the turn is closed, uncommitted": ("after", Turns, "finish", _always),
}


def crash_on_cue():
    trigger = Path(sys.argv[-1]).with_name(TRIGGER)
    for step, place in STEPS.items():
        _plant(trigger, step, *place)
    _restart_after_each_crash()


def _restart_after_each_crash():
    """Return in each new child. A fork spares every restart two seconds of imports."""
    orphaned, lifeline = os.pipe()
    while child := os.fork():
        signal.signal(signal.SIGTERM, lambda number, _: os.kill(child, number))
        if (status := os.waitstatus_to_exitcode(os.wait()[1])) != _CRASHED:
            sys.exit(status)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        print(json.dumps({"event": "crashed"}), flush=True)
    os.close(lifeline)
    threading.Thread(target=lambda: os.read(orphaned, 1) or os._exit(1), daemon=True).start()


def _plant(trigger, step, when, owner, name, applies):
    original = getattr(owner, name)

    def reach(moment, arguments):
        is_due = moment == when and trigger.exists() and trigger.read_text() == step
        if is_due and applies(*arguments):
            trigger.unlink()
            os._exit(_CRASHED)

    async def planted(*arguments, **options):
        reach("before", arguments)
        result = await original(*arguments, **options)
        reach("after", arguments)
        return result

    setattr(owner, name, planted)


if __name__ == "__main__":
    defect = sys.argv.pop(1)
    (crash_on_cue if defect == "crashes" else PLANTS[defect].apply)()
    cli()
