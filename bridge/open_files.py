"""The process's limit on open files. Each session and each linked account holds one, its socket."""

import os
import resource
from contextlib import suppress

_MOST_SPARE = 1000


def raise_limit() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError):  # macOS names a limit that it does not grant.
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def limit() -> int:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def most_sessions() -> int:
    """The rest is spare: for requests, the store and `/healthz`."""
    return limit() - _spare()


def excess() -> int:
    """How many files should close, for half of the spare ones to be free."""
    try:
        in_use = len(os.listdir("/dev/fd"))  # noqa: PTH208 - a path for each would cost far more
    except FileNotFoundError:
        return 0
    except OSError:  # To count them takes one more.
        in_use = limit()
    return max(0, in_use + _spare() // 2 - limit())


def _spare() -> int:
    return min(limit() // 2, _MOST_SPARE)
