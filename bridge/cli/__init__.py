"""The command line."""

import os
import signal
import sys


def main() -> None:
    """The imports take a second or two, and SIGTERM must end `run` with status 0 even then."""
    if sys.argv[1:2] == ["run"]:
        # Nothing needs tidying up until the event loop starts, and it brings its own handler.
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    from bridge.cli.commands import cli

    cli()
