"""Here `rig` is on a Synapse that leaves signing in to `mas`. See `tests.support.mas`."""

import pytest

from bridge.config import Config
from bridge.matrix.registration import registration
from tests.e2e.rig import APPSERVICE_TOKEN
from tests.support.mas import DelegatedHomeserver


@pytest.fixture(scope="session")
def delegated(tmp_path_factory):
    directory = tmp_path_factory.mktemp("delegated")
    matrix = {"homeserver": "http://127.0.0.1", "user_id": "@bot:localhost", "password": "unused"}
    file = directory / "dailiao-registration.yaml"
    file.write_text(registration(Config.model_validate({"matrix": matrix}), APPSERVICE_TOKEN))
    overrides = {"app_service_config_files": [str(file)]}
    with DelegatedHomeserver(directory, overrides=overrides) as homeserver:
        yield homeserver


@pytest.fixture
def homeserver(delegated):
    delegated.mas.reset()
    delegated.start()  # The test before may have left it stopped.
    return delegated


@pytest.fixture
def mas(homeserver):
    return homeserver.mas
