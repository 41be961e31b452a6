"""The rig of a whole call: Synapse with coturn, and a bridge whose cascade has simulated servers.

Import its fixtures. They need no more than loopback.
"""

from pathlib import Path

import pytest

from bridge.config import Config
from bridge.demo.homeserver import Homeserver
from bridge.matrix.registration import registration
from tests.e2e.conftest import rig, store  # noqa: F401
from tests.e2e.rig import APPSERVICE_TOKEN
from tests.support.coturn import LOOPBACK, Coturn
from tests.support.openai import OpenAiSimulator


@pytest.fixture(scope="module")
def homeserver(tmp_path_factory):
    directory = tmp_path_factory.mktemp("synapse")
    matrix = {"homeserver": "http://127.0.0.1", "user_id": "@bot:localhost", "password": "unused"}
    file = directory / "dailiao-registration.yaml"
    file.write_text(registration(Config.model_validate({"matrix": matrix}), APPSERVICE_TOKEN))
    with Coturn(directory) as coturn:
        overrides = {"app_service_config_files": [str(file)], **coturn.for_synapse}
        with Homeserver(directory, overrides=overrides) as homeserver:
            yield homeserver


async def with_cascade(rig):  # noqa: F811
    """Before the bridge starts. One simulator is the model, the transcription and the speech."""
    model = await rig.stack.enter_async_context(OpenAiSimulator())
    rig.bridge.config |= {
        "backends": {"local": {"type": "openai", "base_url": model.url, "model": "m"}},
        "transcription": {"base_url": model.url},
        "speech": {"base_url": model.url},
        "calls": {"private_networks": LOOPBACK},
    }
    rig.bridge.config["matrix"]["appservice_token"] = APPSERVICE_TOKEN
    return model


async def taking_calls(rig, owner, wait="0s"):  # noqa: F811
    """The control room of an owner who is linked, and whose companion picks up."""
    if rig.bridge.process is None:
        await rig.bridge.start()
    control = await rig.control(owner)
    await control.command("!login local", "✅")
    await control.command("!link", "Linked.")
    await control.command(f"!calls on {wait}", "picks up")
    return control


def media_processes(parent):
    """The ids of one process's children that carry a call's media."""
    files = Path(f"/proc/{parent}/task").glob("*/children")
    children = [int(child) for file in files for child in file.read_text().split()]
    return [child for child in children if is_media_process(child)]


def is_media_process(pid):
    try:
        return b"bridge.calls.media.child" in Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return False
