import signal
import subprocess
import sys

import pytest

TERMINATED_WHILE_IMPORTING = """
import runpy, signal, sys

def terminate(event, arguments):
    if event == "import" and arguments[0] == "typer":
        signal.raise_signal(signal.SIGTERM)

sys.addaudithook(terminate)
runpy.run_module("bridge", run_name="__main__")
"""


@pytest.mark.parametrize(("command", "status"), [("run", 0), ("check", -signal.SIGTERM)])
def test_sigterm_during_the_imports_is_a_success_for_run_alone(command, status):
    program = [sys.executable, "-c", TERMINATED_WHILE_IMPORTING, command]
    done = subprocess.run(program, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (status, "")
