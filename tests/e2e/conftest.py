from contextlib import AsyncExitStack

import pytest

from bridge.config import Config
from bridge.demo.homeserver import Homeserver
from bridge.demo.pouchy import Settings, Simulator
from bridge.matrix.registration import registration
from tests.e2e.rig import APPSERVICE_TOKEN, SECRET_KEY, SynapseRig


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
def store():
    """A test asks for PostgreSQL by parametrizing this."""
    return "sqlite"


@pytest.fixture
async def rig(homeserver, store, tmp_path, request):
    async with AsyncExitStack() as stack:
        pouchy = await stack.enter_async_context(Simulator(Settings(ping_interval=0.2)))
        pouchy.companion_name = None
        rig = SynapseRig(stack, homeserver, pouchy, tmp_path)
        if store == "postgresql":
            url = request.getfixturevalue("postgres").new_database()
            rig.bridge.config |= {"database": url, "secret_key": SECRET_KEY}
        yield rig
        logs = "\n".join(file.read_text() for file in sorted(tmp_path.glob("**/bridge.log")))
        print(logs)  # pytest shows it for a test that failed.
        assert '"exception"' not in logs


@pytest.fixture
async def chat(rig):
    return await rig.chat()
