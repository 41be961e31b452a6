"""The bridge's own command line, but SIGUSR1 makes it log how many tasks it has."""

import asyncio
import json
import signal

from bridge.cli import main

EVENT = "tasks counted"


def _count(*_: object) -> None:
    print(json.dumps({"event": EVENT, "tasks": len(asyncio.all_tasks())}), flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, _count)
    main()
