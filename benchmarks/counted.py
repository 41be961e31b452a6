"""The bridge's own command line, but SIGUSR1 makes it log its tasks and its transactions."""

import asyncio
import json
import signal
import sys
from typing import Any

from bridge.cli import main
from bridge.store import Database

COMMAND = [sys.executable, "-m", "benchmarks.counted"]
EVENT = "counted"


def _count() -> None:
    begin, transactions = Database.transaction, 0

    def counting(database: Database, **options: Any) -> Any:
        nonlocal transactions
        transactions += 1
        return begin(database, **options)

    def report(*_: object) -> None:
        counts = {"tasks": len(asyncio.all_tasks()), "transactions": transactions}
        print(json.dumps({"event": EVENT, **counts}), flush=True)

    Database.transaction = counting
    signal.signal(signal.SIGUSR1, report)


if __name__ == "__main__":
    _count()
    main()
