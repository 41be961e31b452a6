from contextlib import AsyncExitStack

import pytest

from bridge.demo.homeserver import Homeserver
from bridge.demo.pouchy import Settings, Simulator
from tests.support.stage import Stage


@pytest.fixture(scope="session")
def homeserver(tmp_path_factory):
    with Homeserver(tmp_path_factory.mktemp("synapse")) as homeserver:
        yield homeserver


@pytest.fixture
async def stage(homeserver, tmp_path):
    async with AsyncExitStack() as stack:
        pouchy = await stack.enter_async_context(Simulator(Settings(ping_interval=0.2)))
        stage = Stage(stack, homeserver, pouchy, tmp_path)
        yield stage
        if stage.bridge.log_file.exists():
            print(stage.bridge.log_file.read_text())  # pytest shows it for a test that failed.
            assert not stage.bridge.logged("step failed") + stage.bridge.logged("command failed")


@pytest.fixture
async def chat(stage):
    return await stage.chat()
