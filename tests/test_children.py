import asyncio
import os
import time

import pytest

from bridge import children
from bridge.children import ChildFailed, Children
from tests.support.waiting import eventually


@pytest.fixture
def capped():
    return Children(at_once=1, megabytes=50, cpu_seconds=1)


async def test_a_function_runs_in_another_process(capped):
    assert await capped.run(divmod, 7, 2) == (3, 1)
    assert await capped.run(os.getpid) != os.getpid()
    assert await capped.run(print, "What it prints is no part of its result.") is None


@pytest.mark.parametrize(
    ("function", "argument"),
    [(bytearray, 60_000_000), (sum, range(10**11)), (int, "CANARY")],
    ids=["memory", "time", "an exception"],
)
async def test_a_failure_ends_the_child_and_quotes_nothing(capped, function, argument, capfd):
    with pytest.raises(ChildFailed, match=r"^status -?\d+$"):
        await capped.run(function, argument)

    assert capfd.readouterr().err == ""


async def test_a_child_that_hangs_is_given_up(capped, monkeypatch):
    monkeypatch.setattr(children, "_PATIENCE_SECONDS", 0.1)
    with pytest.raises(ChildFailed, match="Timeout"):
        await capped.run(time.sleep, 600)


async def test_a_cancelled_call_ends_its_child_and_only_then_makes_room(capped, tmp_path):
    file = tmp_path / "pid"
    hang = f"import os, time; open({str(file)!r}, 'w').write(str(os.getpid())); time.sleep(600)"
    first = asyncio.create_task(capped.run(exec, hang))
    pid = int(await eventually(lambda: file.exists() and file.read_text()))
    second = asyncio.create_task(capped.run(os.path.exists, f"/proc/{pid}"))
    await Children(at_once=1, megabytes=50, cpu_seconds=1).run(time.sleep, 0.2)
    assert not second.done()

    first.cancel()

    assert await second is False
