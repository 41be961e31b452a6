import pytest

from tests.e2e.rig import PASSWORD, on_both_databases
from tests.support.person import Person
from tests.support.proxy import hang
from tests.support.waiting import eventually


async def devices_of_bot(rig):
    async with Person(rig.homeserver.url, rig.bot, PASSWORD) as bot:
        devices = (await bot.call("GET", "/devices"))["devices"]
    return [device["device_id"] for device in devices if device["display_name"] == "dailiao"]


@on_both_databases
async def test_a_restart_keeps_the_device_and_answers_nothing_again(rig, chat):
    await chat.ask("one")
    assert await rig.bridge.stop() == 0
    await rig.bridge.start()
    await chat.ask("two")

    assert chat.answers() == rig.questions() == ["one", "two"]
    assert len(await devices_of_bot(rig)) == 1


@pytest.mark.parametrize("old_format", [False, True], ids=["new format", "old format"])
@pytest.mark.parametrize("ends_while_down", [False, True], ids=["still running", "over"])
async def test_a_kill_in_mid_turn_gives_one_reply_and_one_bill(rig, old_format, ends_while_down):
    rig.pouchy.settings.old_format = old_format
    chat = await rig.chat()
    release = rig.hold_turns()
    question = await chat.write("one")
    await rig.asked()
    await rig.bridge.kill()
    if ends_while_down:
        release.set()
    await rig.bridge.start()
    if not ends_while_down:
        await eventually(lambda: rig.pouchy.requests.count("input") > 1)
        release.set()
    await chat.reply_to(question)
    await chat.ask("two")

    assert chat.answers() == rig.questions() == ["one", "two"]


async def test_a_kill_after_sending_gives_one_reply_even_on_a_new_device(rig):
    proxy = await rig.proxy()
    chat = await rig.chat()
    release = rig.hold_turns()
    question = await chat.write("one")
    await rig.asked()
    await chat.write("two")
    proxy.on("/send/", hang, after_effect=True)
    proxy.lose("dailiao.answers")
    release.set()
    await chat.reply_to(question)
    await rig.bridge.kill()
    proxy.heal()
    async with Person(rig.homeserver.url, rig.bot, PASSWORD) as bot:
        await bot.call("POST", "/logout/all", {})
    await rig.bridge.start()
    await chat.ask("three")

    assert "\n".join(chat.answers()) == "one\ntwo\nthree"


async def test_a_hundred_messages_sent_while_down_all_arrive_in_order(rig, chat):
    await rig.bridge.kill()
    texts = [f"message {number}" for number in range(101)]
    events = [await chat.write(text) for text in texts]
    await rig.bridge.start()
    await chat.reply_to(events[-1])

    assert "\n".join(rig.questions()).split("\n") == texts
    assert [e for reply in chat.replies() for e in reply["content"]["dailiao.answers"]] == events


async def test_an_off_sent_while_down_is_obeyed_before_any_reply(rig, chat):
    await rig.bridge.kill()
    await chat.owner.say(chat.control.room, "!off")
    await chat.write("anyone?")
    await rig.bridge.start()
    await chat.control.hears("Answering is off, so this")
    await chat.control.command("!on", "Answering is on")
    await chat.ask("now?")

    assert rig.questions() == ["now?"]


async def test_work_in_a_new_room_begins_at_the_invitation(rig, chat):
    await rig.bridge.kill()
    room = await chat.owner.open_room(chat.visitor.id)
    await chat.visitor.until(lambda: chat.visitor.id in chat.visitor.members(room))
    await chat.visitor.say(room, "history")
    await chat.owner.invite(room, rig.bot)
    texts = [f"work {number}" for number in range(60)]
    for text in texts:
        await chat.visitor.say(room, text)
    await rig.bridge.start()
    await chat.visitor.until(lambda: chat.visitor.heard(rig.bot, room))

    assert rig.questions() == ["\n".join(texts)]


async def test_a_second_bridge_on_the_same_store_is_refused(rig, chat):
    first = rig.bridge.process
    await rig.bridge.spawn()
    status = await rig.bridge.exit_status()
    rig.bridge.process = first
    await chat.ask("one")

    assert status == 2
    assert "already running" in rig.bridge.log_file.read_text()
    assert chat.answers() == ["one"]


async def test_a_wrong_password_names_its_key(rig):
    rig.bridge.config["matrix"]["password"] = "not this one"
    await rig.bridge.spawn()

    assert await rig.bridge.exit_status() == 2
    log = rig.bridge.log_file.read_text()
    assert "matrix.password" in log
    assert "Traceback" not in log


async def test_an_access_token_serves_in_place_of_a_password(rig):
    login = {"type": "m.login.password", "user": rig.bot, "password": PASSWORD}
    answer = await (await rig.person("Operator")).call("POST", "/login", login)
    del rig.bridge.config["matrix"]["password"]
    rig.bridge.config["matrix"]["access_token"] = answer["access_token"]
    chat = await rig.chat()
    await chat.ask("hello")

    assert chat.answers() == ["hello"]
