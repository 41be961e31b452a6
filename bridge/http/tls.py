"""Keeps the memory of an idle TLS connection small.

uvloop gives each TLS connection a buffer of 256 KiB, of which an idle stream uses one page. glibc
soon takes such buffers from its heap, where they cover pages that others have touched and freed,
and keep them resident. With thousands of streams, that is a tenth of the bridge's memory.
"""

import ctypes
import ssl
import sys
from typing import Any

_UVLOOP_BUFFER_BYTES = 256 * 1024
_RECORD_BYTES = 16 * 1024
_M_MMAP_THRESHOLD = -3


def lean_context() -> ssl.SSLContext:
    """Python's default context, with all its checks."""
    _keep_buffers_off_the_heap()
    context = ssl.create_default_context()
    context.sslobject_class = _RecordReader
    return context


def _keep_buffers_off_the_heap() -> None:
    """It holds for the whole process; see mallopt(3). Not every C library has the call."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, _UVLOOP_BUFFER_BYTES)


class _RecordReader(ssl.SSLObject):
    """A read gives one record at most. uvloop asks for 256 KiB, which would be mapped each time."""

    def read(self, len: int = 1024, buffer: Any = None) -> bytes:
        return super().read(min(len, _RECORD_BYTES), buffer)
