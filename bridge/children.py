"""Running a function in a child process, under caps on memory and time.

It is for work whose cost a stranger's data decides. A thread would not do: its memory has no cap,
it cannot be stopped, and in Python code it takes turns with the event loop.

    parent ── function and arguments, pickled ──► `python -m bridge.children` ── result ──► parent
"""

import asyncio
import os
import pickle
import resource
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from subprocess import DEVNULL, PIPE
from typing import TypeVar, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

_PATIENCE_SECONDS = 60
"""The deadline of a call, its wait for a place included."""


class ChildFailed(Exception):
    """The function raised or passed a cap, or it never ran. The message quotes none of its data."""


class Children:
    """The processes for one kind of work, which waits for no other kind."""

    def __init__(self, *, at_once: int, megabytes: int, cpu_seconds: int) -> None:
        # A semaphore serves one event loop, and a module's constant outlives that.
        self._places: Callable[[asyncio.AbstractEventLoop], asyncio.Semaphore] = lru_cache(1)(
            lambda _: asyncio.Semaphore(at_once)
        )
        self._caps = str(megabytes * 1_000_000), str(cpu_seconds)

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """The child imports the function's module, so that should import little else."""
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS), self._places(asyncio.get_running_loop()):
                output = await self._communicate(pickle.dumps((function, arguments)))
        except OSError as error:  # The deadline has passed, or there is no room for a process.
            raise ChildFailed(type(error).__name__) from None
        result: Result = pickle.loads(output)
        return result

    async def _communicate(self, call: bytes) -> bytes:
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", __name__, *self._caps),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,  # A traceback can quote the data.
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is for the parent, and must not pass for a failure.
        )
        try:
            output, _ = await child.communicate(call)
        finally:
            if child.returncode is None:
                with suppress(ProcessLookupError):
                    child.kill()
                await child.wait()
        if child.returncode:
            raise ChildFailed(f"status {child.returncode}")
        return output


def cap_this_process(memory: int, cpu_seconds: int | None = None) -> None:
    """Cap its memory, in bytes, and its CPU time. It then leaves no core dump either."""
    # Unlike the cap on address space, the one on data leaves out what is merely reserved.
    caps = {resource.RLIMIT_DATA: memory, resource.RLIMIT_CORE: 0}
    if cpu_seconds is not None:
        caps[resource.RLIMIT_CPU] = cpu_seconds
    for kind, most in caps.items():
        with suppress(ValueError):  # The system's own cap is lower, or it has no such cap.
            resource.setrlimit(kind, (most, most))


def _answer_the_parent(memory: int, cpu_seconds: int) -> None:
    cap_this_process(memory, cpu_seconds)
    output, sys.stdout = sys.stdout.buffer, sys.stderr
    function, arguments = pickle.load(sys.stdin.buffer)
    pickle.dump(function(*arguments), output)
    output.flush()


if __name__ == "__main__":
    _answer_the_parent(*map(int, sys.argv[1:]))
