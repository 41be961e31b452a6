"""The bot in encrypted rooms, with matrix-js-sdk in its strict mode on the other side."""

import math
import shutil

import pytest

from tests.e2e.rig import PASSWORD, bodies
from tests.support.element import Element
from tests.support.person import Person
from tests.support.proxy import error
from tests.support.waiting import eventually


@pytest.fixture
async def chat(rig):
    yield (chat := await encrypted_chat(rig))
    for person in (chat.owner, chat.visitor):
        for event in (event for timeline in person.timelines.values() for event in timeline):
            if event["sender"] == rig.bot and "state_key" not in event and event["content"]:
                assert event["wire_type"] in ("m.room.encrypted", "m.room.redaction")


async def encrypted_chat(rig):
    await rig.bridge.start()
    control = await rig.enrol(await rig.element("Alice"))
    return await rig.chat(control, await rig.element("Bob"))


async def bot_device(rig):
    return rig.bridge.logged("signed in", account=rig.bot)[-1]["device"]


async def test_an_encrypted_exchange_survives_a_kill_and_a_rotated_key(rig, chat):
    first = await chat.ask("canary one")
    release = rig.hold_turns()
    second = await chat.write("two")
    await rig.asked(2)
    await rig.bridge.kill()
    await chat.visitor.rotate_key(chat.room)
    third = await chat.write("three")
    release.set()
    await rig.bridge.start()
    await chat.reply_to(second)
    await chat.reply_to(third)

    assert chat.answers() == rig.questions() == ["canary one", "two", "three"]
    assert (first["wire_type"], first["shield"]) == ("m.room.encrypted", 0)
    assert await chat.visitor.is_signed(rig.bot, await bot_device(rig))
    files = {file.name: file.read_bytes() for file in (rig.bridge.directory / "data").iterdir()}
    assert all(name.startswith("dailiao.") for name in files)
    assert not any(b"canary" in data or b"pickle" in data for data in files.values())


async def test_a_late_key_is_used_in_order_and_after_a_restart(rig, chat):
    await chat.visitor.withhold_keys()
    late = await chat.write("late")
    await chat.visitor.say_plain(chat.room, "plain")
    await eventually(lambda: rig.bridge.logged("messages held", reason="awaiting_key"))
    await rig.bridge.kill()
    await rig.bridge.start()
    await chat.visitor.release_keys()
    await chat.reply_to(late)
    await chat.ask("next")

    assert "\n".join(chat.answers()) == "late\nplain\nnext"


async def test_a_key_that_stays_away_is_reported_once_and_holds_nothing_up(rig, chat):
    await chat.visitor.withhold_keys()
    await chat.write("lost")
    await chat.write("also lost")
    plain = await chat.visitor.say_plain(chat.room, "plain")
    await chat.owner.until(lambda: chat.control.notices("cannot decrypt"), patience=90)
    await chat.reply_to(plain)
    await chat.control.flush()

    assert chat.answers() == ["plain"]
    assert len(chat.control.notices("cannot decrypt")) == 1


async def test_an_owners_message_counts_even_before_it_can_be_read(rig, chat):
    release = rig.hold_turns()
    await chat.write("anyone?")
    await rig.asked()
    await chat.owner.withhold_keys()
    await chat.owner.say(chat.room, "Here I am")
    await eventually(lambda: rig.bridge.logged("message locked"))
    release.set()
    await eventually(lambda: rig.bridge.logged("messages finished", outcome="withheld"))

    assert chat.replies() == []


async def test_a_fallback_key_serves_until_the_one_time_keys_are_refilled(rig, chat):
    await rig.bridge.kill()
    device = await bot_device(rig)
    wanted = {"one_time_keys": {rig.bot: {device: "signed_curve25519"}}}

    async def claims_one_time_key():
        answer = await chat.owner.call("POST", "/keys/claim", wanted)
        (key,) = answer["one_time_keys"][rig.bot][device].values()
        return "fallback" not in key

    assert [await claims_one_time_key() for _ in range(51)][-1] is False
    bob = chat.visitor
    async with Element(
        rig.homeserver.url, bob.id, PASSWORD, recovery_key=bob.recovery_key
    ) as phone:
        question = await phone.say(chat.room, "hello")
        await rig.bridge.start()
        await chat.reply_to(question)
    await eventually(claims_one_time_key)

    assert chat.answers() == ["hello"]


async def test_a_failed_key_share_holds_the_reply_back(rig):
    proxy = await rig.proxy()
    chat = await encrypted_chat(rig)
    proxy.on("/sendToDevice/", error(502, "M_UNKNOWN"), times=math.inf)
    question = await chat.write("one")
    await eventually(lambda: len(rig.bridge.logged("reply not sent")) >= 2)
    assert not [path for path in proxy.paths if f"{chat.room}/send/" in path]

    proxy.heal()
    await chat.reply_to(question)
    assert chat.answers() == ["one"]


async def test_a_plain_message_in_an_encrypted_room_is_no_command(rig, chat):
    await chat.owner.say_plain(chat.control.room, "!off")
    await chat.control.hears("came unencrypted")
    await chat.visitor.say_plain(chat.room, "!pair")
    await chat.ask("still on?")

    assert rig.questions() == ["still on?"]
    assert list(chat.visitor.timelines) == [chat.room]


async def test_a_control_room_that_the_bot_opens_is_encrypted_and_readable(rig, chat):
    await chat.write("!pair")
    heard = await chat.visitor.until(lambda: chat.visitor.heard(rig.bot))

    assert "Pairing makes" in bodies(heard)[0]
    assert (heard[0]["wire_type"], heard[0]["shield"]) == ("m.room.encrypted", 0)


async def test_a_visitors_new_device_can_read_the_next_reply(rig, chat):
    await chat.ask("one")
    bob = chat.visitor
    async with Element(
        rig.homeserver.url, bob.id, PASSWORD, recovery_key=bob.recovery_key
    ) as phone:
        await phone.say(chat.room, "two")
        await phone.until(lambda: [b for b in bodies(phone.heard(rig.bot)) if "two" in b])


async def test_an_existing_identity_is_kept_and_needs_its_recovery_key(rig):
    async with Element(rig.homeserver.url, rig.bot, PASSWORD) as earlier:
        await rig.bridge.start()
        await rig.bridge.stop()
        assert "matrix.recovery_key" in rig.bridge.log_file.read_text()
        assert not await earlier.is_signed(rig.bot, await bot_device(rig))

        rig.bridge.config["matrix"]["recovery_key"] = earlier.recovery_key
        await rig.bridge.start()
        assert await earlier.is_signed(rig.bot, await bot_device(rig))


async def test_a_lost_store_under_the_same_token_is_noticed(rig, tmp_path):
    login = {"type": "m.login.password", "user": rig.bot, "password": PASSWORD}
    async with Person(rig.homeserver.url, rig.bot, PASSWORD) as bot:
        token = (await bot.call("POST", "/login", login))["access_token"]
    rig.bridge.config["matrix"]["access_token"] = token
    await rig.bridge.start()
    await rig.bridge.stop()
    shutil.rmtree(tmp_path / "data")
    (tmp_path / "config.yaml.store").unlink()  # As the operator does, to begin again.
    await rig.bridge.spawn()

    assert await rig.bridge.exit_status() == 2
    assert "encryption keys are not in this store" in rig.bridge.log_file.read_text()
