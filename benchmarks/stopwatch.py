"""Runs a contestant, and notes when a turn's bytes pass its sockets.

Usage: python -m benchmarks.stopwatch FILE MODULE ARGUMENTS…

    sync read ──before──► input written … done frame read ──after──► send written

Both contestants reach their sockets through aiohttp, so the same clock times them. It adds a line
to FILE for each turn, and tells turns apart only if they come one at a time.
"""

import json
import runpy
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from aiohttp.client_proto import ResponseHandler
from aiohttp.http_writer import StreamWriter

from benchmarks.venue import BenchmarkError

_SIGNS = (b'"m.room.message"', b"/input HTTP", b"event: done", b"/send/m.room.message/")


class Stopwatch:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._moments: list[float] = []

    def see(self, data: bytes) -> None:
        if len(self._moments) == 1 and _SIGNS[0] in data:
            self._moments.clear()  # That was a command, or a reply's echo.
        if _SIGNS[len(self._moments)] in data:
            self._moments.append(time.perf_counter())
        if len(self._moments) == len(_SIGNS):
            synced, asked, told, sent = self._moments
            self._moments.clear()
            with self._file.open("a") as file:
                print(json.dumps([(asked - synced) * 1000, (sent - told) * 1000]), file=file)

    def attach(self) -> None:
        """It looks before a read is parsed, and after a write has been made."""
        read, write = ResponseHandler.data_received, StreamWriter._writelines

        def timed_read(handler: Any, data: bytes) -> None:
            self.see(data)
            read(handler, data)

        def timed_write(writer: Any, chunks: Iterable[Any]) -> None:
            write(writer, chunks := list(chunks))
            self.see(chunks[0])

        ResponseHandler.data_received, StreamWriter._writelines = timed_read, timed_write


def timed(file: Path, module: str) -> list[str]:
    """The command that runs a module under a stopwatch."""
    return [sys.executable, "-m", __spec__.name, str(file), module]


def readings(file: Path, turns: int) -> list[list[float]]:
    """Each turn's milliseconds before and after the backend."""
    lines = file.read_text().splitlines()
    if len(lines) != turns:
        raise BenchmarkError(f"the stopwatch has timed {len(lines)} turns of {turns}")
    return [json.loads(line) for line in lines]


if __name__ == "__main__":
    Stopwatch(Path(sys.argv.pop(1))).attach()
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
