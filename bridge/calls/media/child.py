"""The start of a media process, which caps itself before it loads a library."""

import asyncio
import ctypes
import os
import signal
import sys

from bridge.children import cap_this_process

MOST_MEMORY = 1_000_000_000
"""A legacy call takes about 260 MB of it, since the cap also counts untouched thread stacks."""

_PR_SET_PDEATHSIG = 1


def _confine() -> None:
    cap_this_process(MOST_MEMORY)
    if sys.platform == "linux":  # The end of its input stops it too, but not if it hangs.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _main(endpoint: str, *options: str) -> None:
    _confine()
    output = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # What a library prints must not pass for a message.
    from bridge.calls.media.hosting import serve

    try:
        asyncio.new_event_loop().run_until_complete(
            serve(endpoint, output, detects_speech="--detect-speech" in options)
        )
    finally:
        os._exit(0)  # The libraries' threads would be waited for.


if __name__ == "__main__":
    _main(*sys.argv[1:])
