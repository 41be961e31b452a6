"""Each backend takes the way that the other tests here check, as does all else."""

import re
from pathlib import Path

import pytest

import bridge
from tests.companions.test_contract import RIGS

OWN_CLIENT = re.compile(r"(ClientSession|httpx\.\w*Client|urlopen|open_connection)\(")


@pytest.mark.parametrize("rig", RIGS.values(), ids=RIGS)
@pytest.mark.parametrize("exempt", ["", "127.0.0.1"], ids=["proxied", "exempt"])
async def test_a_turn_goes_through_the_proxy_unless_its_host_is_exempt(
    proxy, monkeypatch, rig, exempt
):
    monkeypatch.setenv("NO_PROXY", exempt)
    async with rig() as backend:
        await backend.say("hi")

    assert bool(proxy.requests) == (not exempt)


def test_no_other_module_makes_a_client_of_its_own():
    root = Path(bridge.__file__).parent
    files = (file for file in root.rglob("*.py") if not file.is_relative_to(root / "demo"))

    assert [file for file in files if OWN_CLIENT.search(file.read_text())] == [
        root / "http/clients.py"
    ]
