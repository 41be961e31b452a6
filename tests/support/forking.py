"""Starts the bridge as a process of its own, without importing its libraries each time.

The imports are two thirds of what an end-to-end test costs. A fork server does them once.
"""

import asyncio
import multiprocessing
import os
import runpy
import sys

from tests.support.waiting import eventually

FORKED_PYTHON = "forked python"
"""Takes the place of `sys.executable`, before `-m module` or a script's path."""

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["bridge.cli.commands", __name__])


async def start_process(command, log_file):
    """Both of its streams are added to the file."""
    if command[0] != FORKED_PYTHON:
        with log_file.open("ab") as log:
            return await asyncio.create_subprocess_exec(*command, stdout=log, stderr=log)
    log_file.touch()
    arguments = ([*map(str, command[1:])], dict(os.environ), log_file)
    process = _context.Process(target=_run, args=arguments)
    await asyncio.to_thread(process.start)
    return ForkedProcess(process)


class ForkedProcess:
    """Behaves like asyncio's `Process`."""

    def __init__(self, process):
        self._process = process
        self.pid, self.kill, self.terminate = process.pid, process.kill, process.terminate

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, number):
        os.kill(self.pid, number)

    async def wait(self):
        await eventually(lambda: self.returncode is not None)
        return self.returncode


def _run(arguments, environment, log_file):
    os.environ.clear()
    os.environ.update(environment)
    with log_file.open("ab") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    is_module = arguments[0] == "-m"
    sys.argv = arguments[is_module:]
    (runpy.run_module if is_module else runpy.run_path)(sys.argv[0], run_name="__main__")
