import pytest

from bridge.core.devices import Device
from bridge.core.vault import Vault
from bridge.matrix.errors import SignedOut
from bridge.relay.accounts.devices import StoredDevice
from tests.relay.rig import ALICE


@pytest.mark.parametrize("is_linked_again", [False, True])
async def test_an_unlinked_device_stores_no_more_keys(rig, is_linked_again):
    store = StoredDevice(ALICE, rig.database)
    if is_linked_again:
        await store.save_device(Device(ALICE, "NEW", "token"))

    with pytest.raises(SignedOut):
        await store.save_vault("OLD", Vault())


async def test_a_late_refresh_does_not_bring_an_unlinked_device_back(rig):
    store = StoredDevice(ALICE, rig.database)
    await store.save_tokens(Device(ALICE, "OLD", "token", "refresh"))
    assert await store.load_device() is None
