"""Writing the log from a thread, so that a reader who stops reading does not stop the bridge."""

import atexit
import os
import queue
import threading
from collections.abc import Callable
from contextlib import suppress

import structlog

_MOST_LINES = 5000
_SECONDS_AT_EXIT = 1


class LogQueue:
    """A line that finds it full is dropped. The log says how many were, once it is read again."""

    def __init__(self, descriptor: int, on_drop: Callable[[], None]) -> None:
        # Not `sys.stderr`, whose lock a blocked thread would hold against the interpreter's exit.
        self._descriptor = descriptor
        self._on_drop = on_drop
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._dropped = 0
        self._writer = threading.Thread(target=self._write_all, name="log", daemon=True)
        self._writer.start()
        atexit.register(self.close)

    def write(self, line: str) -> None:
        if self._lines.qsize() < _MOST_LINES:
            self._lines.put(line)
        else:
            self._dropped += 1
            self._on_drop()

    def close(self) -> None:
        self._lines.put(None)
        self._writer.join(_SECONDS_AT_EXIT)

    def _write_all(self) -> None:
        reported = 0
        while (line := self._lines.get()) is not None:
            unwritten = line.encode(errors="backslashreplace")
            with suppress(OSError):
                while unwritten:
                    unwritten = unwritten[os.write(self._descriptor, unwritten) :]
            if unwritten:
                self._on_drop()
            elif (dropped := self._dropped) > reported and self._lines.empty():
                structlog.get_logger().error("log lines dropped", count=dropped - reported)
                reported = dropped
