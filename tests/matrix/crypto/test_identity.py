"""The challenge of a homeserver from before version 1.11 of the specification."""

from unittest.mock import AsyncMock

import pytest

from bridge.core.devices import Device
from bridge.core.vault import Vault
from bridge.matrix.crypto.identity import Identity
from bridge.matrix.crypto.olm import Olm
from bridge.matrix.errors import Denied
from tests.matrix.crypto.rig import ALICE


async def create(stage, password):
    challenge = {"session": "s1", "flows": [{"stages": [stage]}], "params": {}}
    client, vault = AsyncMock(), Vault()
    client.request.side_effect = [Denied("401", 401, challenge), {}]
    await Identity(client, Olm(Device(ALICE, "A"), vault), vault, AsyncMock()).create(password)
    return [call.args[2] for call in client.request.call_args_list]


async def test_the_same_keys_are_sent_again_with_the_password():
    first, second = await create("m.login.password", "secret")
    user = {"type": "m.id.user", "user": ALICE}
    auth = {"type": "m.login.password", "session": "s1", "identifier": user, "password": "secret"}

    assert "auth" not in first
    assert second == first | {"auth": auth}


async def test_a_dummy_challenge_is_not_given_the_password():
    _, second = await create("m.login.dummy", "secret")

    assert second["auth"] == {"type": "m.login.dummy", "session": "s1"}


@pytest.mark.parametrize(
    ("stage", "password", "cause"),
    [("m.login.password", None, "matrix.password"), ("m.login.sso", "secret", "in a browser")],
)
async def test_a_challenge_that_cannot_be_answered_names_what_is_wanted(stage, password, cause):
    with pytest.raises(Denied, match=cause):
        await create(stage, password)
