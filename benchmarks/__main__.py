"""The command line of `make bench`."""

import argparse
import asyncio
import logging
import os
import platform
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import uvloop

from benchmarks import report, results
from benchmarks.arena import Arena, say
from benchmarks.chart import chart
from benchmarks.measures import (
    calls,
    distance,
    failover,
    flood,
    latency,
    linked,
    notes,
    passages,
    replicas,
    requests,
    scale,
    share,
    soak,
    store,
    throughput,
    transactions,
)

_ROOT = Path(__file__).parent.parent
_PAGE = _ROOT / "docs" / "performance.md"
_MEASURES: dict[str, Callable[[Arena], Awaitable[dict[str, Any]]]] = {
    "latency": latency.run,
    "throughput": throughput.on_synapse,
    "ceiling": throughput.on_stand_in,
    "postgresql": throughput.on_postgresql,
    "replicas": replicas.run,
    "distance": distance.run,
    "transactions": transactions.run,
    "share": share.run,
    "requests": requests.run,
    "flood": flood.run,
    "scale": scale.run,
    "linked": linked.run,
    "store": store.run,
    "notes": notes.turns,
    "pdf": notes.beside_a_pdf,
    "passages": passages.run,
    "call-delays": calls.delays,
    "call-text": calls.beside_text,
    "call-leaks": calls.many,
    "failover": failover.run,
    "soak": soak.run,
}


def main() -> int:
    options = _parse()
    if options.render:
        _render(results.load(options.results))
        return 0
    logging.getLogger("nio").setLevel(logging.ERROR)  # It warns of each new Olm session.
    # Ten thousand streams need as many descriptors, here and in the bridge, which inherits this.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    # A shell starts a background job with SIGINT ignored, and SIGTERM stops a run by raising it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    names = options.measures or [name for name in _MEASURES if name != "soak"]
    failed = [name for name in names if not _run(name, options)]
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench", description="See benchmarks/README.md.")
    parser.add_argument(
        "measures", nargs="*", help=f"of {', '.join(_MEASURES)}; by default all but the soak"
    )
    parser.add_argument("--quick", action="store_true", help="small sizes, to try a measure out")
    parser.add_argument("--profile", type=Path, metavar="DIR", help="record the bridge with py-spy")
    parser.add_argument("--results", type=Path, metavar="FILE", help="the file of raw results")
    parser.add_argument(
        "--render", action="store_true", help="measure nothing: put the results into the docs"
    )
    options = parser.parse_intermixed_args()
    if unknown := set(options.measures) - set(_MEASURES):
        parser.error(f"no measure {min(unknown)!r}; there are {', '.join(_MEASURES)}")
    if options.profile:
        if not shutil.which("py-spy"):
            parser.error("--profile needs py-spy: .venv/bin/pip install py-spy")
        options.profile.mkdir(parents=True, exist_ok=True)
    is_trial = options.quick or options.profile
    options.results = options.results or (
        _ROOT / "benchmarks" / ("trial.json" if is_trial else "results.json")
    )
    if options.render and not options.results.is_file():
        parser.error(f"there is no {options.results} to render; run a measure first")
    if not options.results.parent.is_dir():
        parser.error(f"there is no directory {options.results.parent} for the results")
    return options


def _render(measured: results.Results) -> None:
    picture = _PAGE.with_suffix(".svg")
    picture.write_text(chart(measured), "utf-8")
    page = report.fill(_PAGE.read_text("utf-8"), report.section(measured, picture.name))
    _PAGE.write_text(page, "utf-8")
    print(report.table(measured))


def _run(name: str, options: argparse.Namespace) -> bool:
    """A measure that fails costs the others nothing, and leaves its files to be looked at."""
    print(name, file=sys.stderr)
    began, directory = time.monotonic(), Path(tempfile.mkdtemp(prefix="dailiao-bench-"))
    try:
        raw = uvloop.run(_measure(name, directory, options))
        seconds = time.monotonic() - began
        entry = raw | {"is_quick": options.quick, "machine": _machine(), "run_seconds": seconds}
        results.merge(options.results, name, entry)
        table = report.table({name: entry})
    except Exception:
        traceback.print_exc()
        say(f"failed; the logs are in {directory}")
        return False
    except KeyboardInterrupt:
        shutil.rmtree(directory)
        raise SystemExit(128 + signal.SIGINT) from None
    shutil.rmtree(directory)
    say(f"took {seconds:.0f} s")
    print(table, end="\n\n", flush=True)
    return True


async def _measure(name: str, directory: Path, options: argparse.Namespace) -> dict[str, Any]:
    # As for Ctrl-C, so that no contestant is left running.
    asyncio.get_running_loop().add_signal_handler(
        signal.SIGTERM, signal.raise_signal, signal.SIGINT
    )
    async with AsyncExitStack() as stack:
        arena = Arena(stack, directory, is_quick=options.quick, profile=options.profile)
        return await _MEASURES[name](arena)


def _machine() -> str:
    cores, python = len(os.sched_getaffinity(0)), platform.python_version()
    return f"{cores} cores of {platform.machine()} Linux, with Python {python}"


if __name__ == "__main__":
    sys.exit(main())
