"""Signing a linked device out while its account is refreshing the same tokens."""

from dataclasses import replace
from uuid import uuid4

import pytest
from nio import Api

from bridge.config.models import Config, Matrix
from bridge.matrix.errors import Unreachable
from bridge.matrix.homeservers import Homeservers, open_homeservers
from bridge.matrix.login import Login, new_device
from bridge.relay.accounts.devices import StoredDevice
from bridge.relay.accounts.unlinking import Unlinking
from tests.e2e.rig import PASSWORD
from tests.support.store import open_store


class Contested(Login):
    """Its first refreshes are each followed by a rival's, with the same token."""

    rivals = 0

    async def refresh(self, device):
        renewed = await super().refresh(device)
        if self.rivals:
            self.rivals -= 1
            await super().refresh(device)
        return renewed


@pytest.fixture
async def login(homeserver):
    config = Matrix(homeserver=homeserver.url, user_id="@bot:localhost", password="unused")
    async with open_homeservers(Config(matrix=config)) as homeservers:
        yield Contested(homeservers.own.server)


@pytest.fixture
async def device(homeserver, login):
    owner = homeserver.register(f"owner-{uuid4().hex[:8]}", PASSWORD)
    return await login.by_password(new_device(owner), PASSWORD, expiring=True)


async def exists(login, device):
    other = await login.by_password(new_device(device.user), PASSWORD, expiring=False)
    listed = await login.client(other.access_token).call(Api.devices)
    return device.id in [each["device_id"] for each in listed["devices"]]


def expired(device):
    """Synapse lets an expired token sign out, so this one is refused outright."""
    return replace(device, access_token="refused")


async def test_a_rival_refresh_does_not_leave_the_device_signed_in(login, device):
    login.rivals = 1
    assert await login.sign_out(expired(device))
    assert not await exists(login, device)


async def test_a_sign_out_that_keeps_losing_fails_aloud(login, device):
    login.rivals = 100
    with pytest.raises(Unreachable):
        await login.sign_out(expired(device))
    assert await exists(login, device)


async def test_a_device_that_is_gone_already_is_no_error(login, device):
    assert await login.sign_out(device)
    assert not await login.sign_out(device)


async def test_tokens_that_the_account_has_replaced_are_read_again(login, device, tmp_path):
    async with open_store(tmp_path) as database:
        store, sign_out = StoredDevice(device.user, database), login.sign_out
        await store.save_device(expired(device))

        async def overtaken(stale):
            login.sign_out = sign_out
            renewed = await login.refresh(device)
            await store.save_tokens(renewed)
            await login.client(renewed.access_token).call(Api.whoami)
            return await sign_out(stale)

        login.sign_out = overtaken
        await Unlinking(database, Homeservers(login, {"localhost": login}, None)).sign_out(
            device.user
        )
    assert not await exists(login, device)
