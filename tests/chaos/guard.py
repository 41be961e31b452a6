"""Stops all that a run has started, however the run ends. It needs Linux.

    the command ─► the guard, in a session of its own ─► the run ─► servers, the bridge

The guard inherits each process whose parent dies, so none escapes it, frozen or not.
"""

import ctypes
import os
import select
import shutil
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_GRACE_SECONDS = 1
_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def go_on_guarded():
    """Return in the run's process. The caller's own waits for it, and exits as it does."""
    sys.stdout.flush()
    orphaned, lifeline = os.pipe()
    if guard := os.fork():
        for number in _ENDINGS:
            signal.signal(number, lambda *_: os.write(lifeline, b"."))
        sys.exit(os.waitstatus_to_exitcode(os.waitpid(guard, 0)[1]))
    os.close(lifeline)
    os.setsid()
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    scratch = Path(tempfile.mkdtemp(prefix="dailiao-"))
    scratch.chmod(0o755)  # PostgreSQL may run as another user.
    if run := os.fork():
        for number in _ENDINGS:  # Sent by name, one reaches the guard too.
            signal.signal(number, signal.SIG_IGN)
        status = _wait(run, orphaned)
        _stop_descendants()
        shutil.rmtree(scratch)
        os._exit(status)
    os.environ["TMPDIR"] = tempfile.tempdir = str(scratch)


def descendants(ancestor):
    parents = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):  # It has just ended.
            parents[int(file.parent.name)] = int(file.read_text().rpartition(")")[2].split()[1])
    found = [ancestor]
    for process in found:
        found += [child for child, parent in parents.items() if parent == process]
    return found[1:]


def send(number, processes):
    for process in processes:
        with suppress(ProcessLookupError):
            os.kill(process, number)


def _wait(run, orphaned):
    while not select.select([orphaned], [], [], 0.1)[0]:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == run:
            return min(1, abs(os.waitstatus_to_exitcode(status)))
    os.kill(run, signal.SIGKILL)
    return 1


def _stop_descendants():
    """SIGINT comes first, since a PostgreSQL that is killed leaves its shared memory behind."""
    deadline = time.monotonic() + _GRACE_SECONDS
    for number in (signal.SIGINT, signal.SIGCONT):
        send(number, descendants(os.getpid()))
    with suppress(ChildProcessError):  # None is left.
        while True:
            if time.monotonic() > deadline:
                send(signal.SIGKILL, descendants(os.getpid()))
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(0.05)
