from contextlib import AsyncExitStack

import pytest

from bridge.config import Config
from bridge.demo.homeserver import Homeserver
from bridge.demo.pouchy import Settings, Simulator
from bridge.matrix.registration import registration
from tests.support.stage import APPSERVICE_TOKEN, Stage


@pytest.fixture(scope="session")
def homeserver(tmp_path_factory):
    directory = tmp_path_factory.mktemp("synapse")
    matrix = {"homeserver": "http://127.0.0.1", "user_id": "@bot:localhost", "password": "unused"}
    file = directory / "dailiao-registration.yaml"
    file.write_text(registration(Config.model_validate({"matrix": matrix}), APPSERVICE_TOKEN))
    overrides = {"app_service_config_files": [str(file)], "push": {"enabled": True}}
    with Homeserver(directory, overrides=overrides) as homeserver:
        yield homeserver


@pytest.fixture
async def stage(homeserver, tmp_path):
    async with AsyncExitStack() as stack:
        pouchy = await stack.enter_async_context(Simulator(Settings(ping_interval=0.2)))
        pouchy.companion_name = None
        stage = Stage(stack, homeserver, pouchy, tmp_path)
        yield stage
        if stage.bridge.log_file.exists():
            print(stage.bridge.log_file.read_text())  # pytest shows it for a test that failed.
            assert '"exception"' not in stage.bridge.log_file.read_text()


@pytest.fixture
async def chat(stage):
    return await stage.chat()
