"""A container's volume of version 0.1.0, which holds the config and the key beside the store.

The program runs with the variables of today's Dockerfile, and a folder stands for the volume.
"""

import asyncio
import json
import sys

import pytest

from tests.support.waiting import PATIENCE

pytestmark = pytest.mark.parametrize("key_place", ["config", "file"])


@pytest.fixture(autouse=True)
def _key(old, key_place):
    old.keep_key_in(key_place)


def owners(old):
    listed = json.loads(old.dailiao("owners", "list", "--json"))
    return [(each["owner"], each["backend"], each["state"], each["linked"]) for each in listed]


OWNERS = [("@alice:localhost", "pouchy", "on", "yes"), ("@carol:localhost", "local", "off", "no")]


async def run_until_it_looks_for_the_homeserver(old):
    bridge = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "bridge", "run"),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        **old.as_in_the_image(),
    )
    log = b""
    try:
        async with asyncio.timeout(PATIENCE):
            while b"sync failed" not in log and (line := await bridge.stdout.readline()):
                log += line
            assert b"sync failed" in log, log.decode()
            bridge.terminate()
            log += (await bridge.communicate())[0]
    finally:
        if bridge.returncode is None:
            bridge.kill()
            await bridge.communicate()
    assert bridge.returncode == 0, log.decode()
    assert b'"exception"' not in log


def key_files(old):
    found = (path for path in old.root.rglob("*") if path.name in ("config.yaml", "secret_key"))
    return {path: path.read_bytes() for path in found}


async def test_it_runs_as_it_is_and_no_other_key_is_made(old):
    before = key_files(old)
    await run_until_it_looks_for_the_homeserver(old)

    assert owners(old) == OWNERS
    assert key_files(old) == before


async def test_its_key_can_be_rotated_after_the_upgrade(old):
    before = key_files(old)
    async with old.open_store():
        pass
    old.dailiao("rotate-key")

    assert key_files(old) != before
    assert owners(old) == OWNERS
