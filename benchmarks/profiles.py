"""Where the bridge's Python spends its time, by py-spy."""

import asyncio
import re
import signal
import sys
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

_PACKAGE = re.compile(r"\((bridge/\w+(?=/)|\w+)[\w/]*\.py")


@asynccontextmanager
async def profiling(pid: int, file: Path) -> AsyncIterator[None]:
    """It samples only the thread that holds the interpreter, so no waiting counts."""
    spy = await asyncio.create_subprocess_exec(
        *("py-spy", "record", "--nonblocking", "--gil", "--rate", "250", "--format", "raw"),
        *("--pid", str(pid), "--output", file),
    )
    try:
        yield
    finally:
        spy.send_signal(signal.SIGINT)
        await spy.wait()


def by_package(collapsed: str) -> dict[str, float]:
    """Shares of the samples. The standard library, bar asyncio, counts for its caller."""
    samples: Counter[str] = Counter()
    for line in collapsed.splitlines():
        stack, _, count = line.rpartition(" ")
        callers = [
            name
            for name in _PACKAGE.findall(stack)
            if name not in sys.stdlib_module_names or name == "asyncio"
        ]
        samples[callers[-1] if callers else "unknown"] += int(count)
    return {name: count / samples.total() for name, count in samples.most_common()}
