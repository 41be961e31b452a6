"""Keys that come from a bridge, from a device that has gone, or not at all."""

import math

import pytest
from aiohttp import web

from bridge.core.clock import system_clock
from bridge.core.devices import Device
from bridge.core.rooms import Roster
from bridge.core.vault import Vault
from bridge.matrix.crypto.olm import MEGOLM, Olm
from bridge.matrix.crypto.peers import Peers
from bridge.matrix.crypto.sending import Sender
from bridge.matrix.crypto.withheld import WithheldKeys
from tests.e2e.rig import PASSWORD, bodies
from tests.support.element import Element
from tests.support.waiting import eventually


class PortalBridge:
    """As a mautrix bridge: its bot shares the room key, and others send what the bot encrypts."""

    def __init__(self, bot):
        self.request = bot.call
        olm = Olm(Device(bot.id, "BRIDGE"), vault := Vault())
        peers = Peers(self, olm, self._flush, system_clock)
        withheld = WithheldKeys(vault, system_clock)
        self._sender = Sender(olm, peers, withheld, vault, self._flush, system_clock)

    async def relay(self, room, owner, author, text):
        roster, content = Roster(joined=frozenset({owner.id})), {"msgtype": "m.text", "body": text}
        encrypted = await self._sender.encrypt(room, roster, "m.room.message", content)
        return await author.send(room, "m.room.encrypted", encrypted)

    async def _flush(self):
        pass


async def test_an_encrypted_portal_is_answered_and_its_bridge_gives_no_commands(rig):
    alice, ghost, bot = [await rig.person(name) for name in ("Alice", "Bob", "WhatsApp")]
    control = await rig.linked(alice)
    await control.command("!bridged on", "are answered")
    state = {
        "m.room.encryption": {"algorithm": MEGOLM, "rotation_period_msgs": 1},
        "m.bridge": {"bridgebot": bot.id, "protocol": {"id": "whatsapp"}},
        "io.element.functional_members": {"service_members": [bot.id]},
    }
    initial = [{"type": kind, "content": content} for kind, content in state.items()]
    room = await bot.open_room(alice.id, ghost.id, initial_state=initial)
    await ghost.until(lambda: {alice.id, ghost.id} <= ghost.members(room))
    await alice.call("PUT", f"/user/{alice.id}/account_data/m.direct", {ghost.id: [room]})
    bridge = PortalBridge(bot)

    def replies():
        return [e["content"] for e in ghost.timelines[room] if "dailiao.answers" in e["content"]]

    await bridge.relay(room, alice, ghost, "one")
    await ghost.until(replies)
    await bridge.relay(room, alice, ghost, "two")
    await ghost.until(lambda: replies()[1:])
    forged = await bridge.relay(room, alice, alice, "!off")
    await eventually(lambda: rig.bridge.logged("message locked", message=forged))
    await control.command("!resume", "")
    await bridge.relay(room, alice, ghost, "three")
    await ghost.until(lambda: replies()[2:])

    assert rig.questions() == ["one", "two", "three"]
    assert len({reply["session_id"] for reply in replies()}) == 3


async def test_a_strict_client_that_first_syncs_after_the_unlink_reads_the_reply(rig):
    alice, bob = await rig.element("Alice"), await rig.element("Bob")
    url = rig.homeserver.url
    async with Element(url, bob.id, PASSWORD, recovery_key=bob.recovery_key) as laptop:
        await laptop.devices(alice.id)  # It knows her identity, but never sees the linked device.
        await laptop.hold_syncs()
        control = await rig.linked(alice)
        await control.verify_by_emoji()
        chat = await rig.direct_chat(control, bob)
        await chat.ask("are you there?")
        await control.command("!unlink", "")
        await eventually(lambda: is_only_device(alice))
        await laptop.release_syncs()
        (reply,) = await laptop.until(lambda: laptop.heard(alice.id, chat.room))

    assert bodies([reply])[0].endswith("are you there?")
    assert reply["shield"] == 0


async def is_only_device(person):
    return await person.devices(person.id) == {person.device_id}


async def test_the_owner_hears_that_a_visitors_client_withholds_its_keys(rig):
    await rig.bridge.start()
    control = await rig.enrol(await rig.person("Alice"))
    bob = await rig.element("Bob", cross_signing=False)
    chat = await rig.chat(control, bob)
    await control.person.call(
        "PUT", f"/rooms/{chat.room}/state/m.room.encryption", {"algorithm": MEGOLM}
    )
    await bob.trust_only_verified()
    await chat.write("secret")

    assert bob.id in await control.hears("only to verified devices")
    assert rig.questions() == []


@pytest.mark.parametrize(("stage", "times"), [("m.login.password", 1), ("m.login.sso", math.inf)])
async def test_the_bot_syncs_whatever_its_first_identity_is_challenged_with(rig, stage, times):
    async def challenge():
        body = {"session": "s1", "flows": [{"stages": [stage]}], "params": {}}
        return web.json_response(body, status=401)

    (await rig.proxy()).on("/keys/device_signing/upload", challenge, times=times)
    await rig.bridge.start()
    alice = await rig.person("Alice")
    keys = await alice.call("POST", "/keys/query", {"device_keys": {rig.bot: []}})

    is_answered = stage == "m.login.password"
    assert (rig.bot in keys["master_keys"]) == is_answered
    assert ("sign-in in a browser" in rig.bridge.log_file.read_text()) != is_answered
