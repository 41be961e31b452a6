"""An account with no relay above it sends events that are not messages."""

import asyncio
from contextlib import suppress
from unittest.mock import AsyncMock

import pytest

from bridge.config.models import Config, Matrix
from bridge.core.clock import system_clock
from bridge.core.vault import Vault
from bridge.matrix.account import Account
from bridge.matrix.connection import Connection
from bridge.matrix.credentials import BotCredentials
from bridge.matrix.errors import Unreachable
from bridge.matrix.homeservers import open_homeservers
from bridge.matrix.rosters import Rosters
from tests.e2e.rig import PASSWORD


@pytest.fixture
async def account(rig):
    config = Matrix(homeserver=rig.homeserver.url, user_id=rig.bot, password=PASSWORD)
    store = AsyncMock(**{"load_device.return_value": None, "load_vault.return_value": Vault()})
    listener = AsyncMock(**{"load_cursor.return_value": None})
    async with open_homeservers(Config(matrix=config)) as homeservers:
        login = homeservers.own
        client = login.client(user=rig.bot)
        rosters, credentials = Rosters(client), BotCredentials(config, login, store)
        connection = Connection(client, credentials, store, listener, rosters, None, system_clock)
        account = Account(connection)
        running = asyncio.create_task(account.run())
        await account.caught_up()
        yield account
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running


async def test_an_event_of_any_type_is_encrypted_for_the_room(rig, account):
    alice = await rig.element("Alice")
    room = await account.open_private_room()
    await account.invite(room, alice.id)
    await alice.until(lambda: alice.id in alice.members(room))
    await account.rosters.fetch(room)

    await account.send(room, {"n": 1}, "part", kind="org.example.event")

    [event] = await alice.until(
        lambda: [each for each in alice.timelines[room] if each["type"] == "org.example.event"]
    )
    assert (event["wire_type"], event["content"]["n"]) == ("m.room.encrypted", 1)


async def test_an_event_of_any_type_reaches_one_device_over_olm(rig, account):
    alice = await rig.element("Alice")
    await alice.devices(account.user)
    [device] = await account.devices_of(alice.id)

    with pytest.raises(Unreachable):
        await account.send_to_device(alice.id, "UNKNOWN", "org.example.key", {"n": 0})
    await account.send_to_device(alice.id, device, "org.example.key", {"n": 1})

    [event] = await alice.until(lambda: alice.olm_events)
    assert (event["type"], event["content"]) == ("org.example.key", {"n": 1})
