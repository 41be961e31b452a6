"""However a run is stopped, nothing of it is left, not even what is frozen."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.chaos.guard import descendants, send
from tests.support.waiting import eventually

# Its server is like Synapse in having a session of its own, and like PostgreSQL in having a child.
RUN = """
import os, signal, subprocess, sys, tempfile
from tests.chaos.guard import go_on_guarded

go_on_guarded()
script = "trap '' INT TERM; sleep 600 & echo; wait"
server = subprocess.Popen(["sh", "-c", script], start_new_session=True, stdout=subprocess.PIPE)
server.stdout.readline()
server.send_signal(signal.SIGSTOP)
print(os.getpid(), tempfile.mkdtemp(), flush=True)
sys.stdin.read()
"""
ENDINGS = {
    "SIGINT": lambda command, _run: os.killpg(command.pid, signal.SIGINT),
    "SIGTERM": lambda command, _run: command.terminate(),
    "SIGTERM by name": lambda command, run: send(
        signal.SIGTERM, [descendants(command.pid)[0], command.pid, run]
    ),
    "SIGKILL of the group": lambda command, _run: os.killpg(command.pid, signal.SIGKILL),
    "SIGKILL of the run alone": lambda _command, run: os.kill(run, signal.SIGKILL),
    "by itself": lambda command, _run: command.stdin.close(),
}


@pytest.fixture
def command():
    with subprocess.Popen(
        [sys.executable, "-c", RUN],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        yield process


@pytest.mark.parametrize("ending", ENDINGS)
async def test_nothing_outlives_a_run(command, ending):
    run, files = command.stdout.readline().split()
    _guard, *started = descendants(command.pid)
    assert len(started) == 3

    ENDINGS[ending](command, int(run))

    left = [Path(files), *(Path(f"/proc/{each}") for each in started)]
    await eventually(lambda: not any(map(Path.exists, left)))
    assert (command.wait() == 0) == (ending == "by itself")
