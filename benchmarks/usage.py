"""What a process uses and does, as Linux's /proc and the bridge's /metrics have it."""

import asyncio
import os
import time
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.venue import PATIENCE_SECONDS

_QUIET_SECONDS = 0.25
_QUIET_CORES = 0.1
_LONGEST_WAIT_SECONDS = 30


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid: int) -> float:
    """Resident, in millions of bytes."""
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def descriptors(pid: int) -> int:
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


def children(pid: int) -> list[str]:
    """Those that have ended and were not waited for count too."""
    files = Path(f"/proc/{pid}/task").glob("*/children")
    return [child for file in files for child in file.read_text().split()]


async def gauge(url: str, name: str, **labels: str) -> list[float]:
    """The values of a bridge's metric that have these labels."""
    async with httpx.AsyncClient(trust_env=False, timeout=PATIENCE_SECONDS) as http:
        page = (await http.get(f"{url}/metrics")).text
    return [
        sample.value
        for family in text_string_to_metric_families(page)
        for sample in family.samples
        if sample.name == name and sample.labels.items() >= labels.items()
    ]


async def until_drained(url: str) -> None:
    """A bridge with thousands of streams is never quiet, but its queues do empty."""
    async with asyncio.timeout(PATIENCE_SECONDS):
        while set(await gauge(url, "dailiao_queue_depth")) != {0}:  # noqa: ASYNC110
            await asyncio.sleep(_QUIET_SECONDS)


async def idle_cost(pid: int, seconds: float) -> dict[str, float]:
    """The mean share of a core, and the most memory, over so many seconds."""
    began, cpu, sizes = time.monotonic(), cpu_seconds(pid), []
    while time.monotonic() < began + seconds:
        await asyncio.sleep(0.5)
        sizes.append(megabytes(pid))
    return {"cores": (cpu_seconds(pid) - cpu) / (time.monotonic() - began), "megabytes": max(sizes)}


async def until_quiet(pid: int) -> None:
    """So that what one contestant has left to do is not charged to the next."""
    for _ in range(int(_LONGEST_WAIT_SECONDS / _QUIET_SECONDS)):
        before = cpu_seconds(pid)
        await asyncio.sleep(_QUIET_SECONDS)
        if cpu_seconds(pid) - before < _QUIET_SECONDS * _QUIET_CORES:
            return
