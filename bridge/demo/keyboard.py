"""Reading lines without blocking the event loop: from a person at a terminal, or from a pipe."""

import asyncio
import codecs
import os
import re
import termios
import threading
import tty
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress

_STDIN = 0
_KEY = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|O.)|.", re.DOTALL)
"""One character, or the escape sequence of a key such as an arrow."""
_END_OF_INPUT, _ERASE_LINE, _ERASE_WORD, _ERASE = "\x04", "\x15", "\x17", ("\x7f", "\b")


class Keyboard:
    """With `echo`, it edits the line itself, so that the screen can redraw it under new messages.

    Without, it takes whole lines as they are.
    """

    def __init__(self, echo: Callable[[str], None] | None = None) -> None:
        self.is_live = echo is not None
        self._echo = echo
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
        self._lines: deque[str] = deque()
        self._draft = ""
        self._has_ended = False

    async def read(self) -> str | None:
        """The next line, or None at the end of the input."""
        while not self._lines and not self._has_ended:
            chunk = await _read_chunk()
            text = self._decoder.decode(chunk, final=not chunk)
            if self._echo:
                for key in _KEY.findall(text):
                    self._press(key)
                self._echo(self._draft)
            else:
                *whole, self._draft = (self._draft + text).split("\n")
                self._lines += whole if chunk else [*whole, self._draft]
            self._has_ended |= not chunk
        return self._lines.popleft() if self._lines else None

    def _press(self, key: str) -> None:
        if key in ("\n", "\r"):
            self._lines.append(self._draft)
            self._draft = ""
        elif key == _END_OF_INPUT:
            self._has_ended |= not self._draft
        elif key == _ERASE_LINE:
            self._draft = ""
        elif key == _ERASE_WORD:
            self._draft = re.sub(r"\S*\s*$", "", self._draft)
        elif key in _ERASE:
            self._draft = self._draft[:-1]
        elif key >= " ":
            self._draft += key


@contextmanager
def key_by_key() -> Iterator[None]:
    """Have the terminal pass on each key at once, unechoed. Ctrl-C is still a signal."""
    before = termios.tcgetattr(_STDIN)
    tty.setcbreak(_STDIN, termios.TCSANOW)
    try:
        yield
    finally:
        with suppress(termios.error):  # The terminal may have been closed.
            termios.tcsetattr(_STDIN, termios.TCSANOW, before)


async def _read_chunk() -> bytes:
    # The event loop cannot watch a regular file, and the exit would wait for its executor's thread.
    chunk: Future[bytes] = Future()
    chunk.set_running_or_notify_cancel()

    def read() -> None:
        try:
            chunk.set_result(os.read(_STDIN, 65_536))
        except OSError:
            chunk.set_result(b"")

    threading.Thread(target=read, daemon=True).start()
    return await asyncio.wrap_future(chunk)
