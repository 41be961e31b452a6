"""Signing a linked device out while its account is refreshing the same tokens."""

from dataclasses import replace
from datetime import UTC, datetime
from uuid import uuid4

import pytest

from bridge.config.models import Matrix
from bridge.matrix.client import connection_pool
from bridge.matrix.doorway import Doorway, new_device
from bridge.matrix.errors import Unreachable
from bridge.relay.devices import StoredDevice
from bridge.relay.unlinking import Unlinking
from tests.support.stage import PASSWORD
from tests.support.store import open_store


class Contested(Doorway):
    """Its first refreshes are each followed by a rival's, with the same token."""

    rivals = 0

    async def refresh(self, device):
        renewed = await super().refresh(device)
        if self.rivals:
            self.rivals -= 1
            await super().refresh(device)
        return renewed


@pytest.fixture
async def doorway(homeserver):
    config = Matrix(homeserver=homeserver.url, user_id="@bot:localhost", password="unused")
    async with connection_pool() as pool:
        yield Contested(config, pool)


@pytest.fixture
async def device(homeserver, doorway):
    owner = homeserver.register(f"owner-{uuid4().hex[:8]}", PASSWORD)
    return await doorway.by_password(new_device(owner), PASSWORD, expiring=True)


async def exists(doorway, device):
    other = await doorway.by_password(new_device(device.user), PASSWORD, expiring=False)
    listed = await doorway.client(other.access_token).devices()
    return device.id in [each["device_id"] for each in listed["devices"]]


def expired(device):
    """Synapse lets an expired token sign out, so this one is refused outright."""
    return replace(device, access_token="refused")


async def test_a_rival_refresh_does_not_leave_the_device_signed_in(doorway, device):
    doorway.rivals = 1
    assert await doorway.sign_out(expired(device))
    assert not await exists(doorway, device)


async def test_a_sign_out_that_keeps_losing_fails_aloud(doorway, device):
    doorway.rivals = 100
    with pytest.raises(Unreachable):
        await doorway.sign_out(expired(device))
    assert await exists(doorway, device)


async def test_a_device_that_is_gone_already_is_no_error(doorway, device):
    assert await doorway.sign_out(device)
    assert not await doorway.sign_out(device)


async def test_tokens_that_the_account_has_replaced_are_read_again(doorway, device, tmp_path):
    async with open_store(tmp_path) as database:
        store, sign_out = StoredDevice(device.user, database), doorway.sign_out
        await store.save_device(expired(device))

        async def overtaken(stale):
            doorway.sign_out = sign_out
            renewed = await doorway.refresh(device)
            await store.save_tokens(renewed)
            await doorway.client(renewed.access_token).whoami()
            return await sign_out(stale)

        doorway.sign_out = overtaken
        await Unlinking(database, doorway, None, lambda: datetime.now(UTC)).sign_out(device.user)
    assert not await exists(doorway, device)
