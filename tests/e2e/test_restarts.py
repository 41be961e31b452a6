import pytest

from tests.support.person import Person
from tests.support.proxy import hang
from tests.support.stage import PASSWORD, on_both_databases
from tests.support.waiting import eventually


async def devices_of_bot(stage):
    async with Person(stage.homeserver.url, stage.bot, PASSWORD) as bot:
        devices = (await bot.call("GET", "/devices"))["devices"]
    return [device["device_id"] for device in devices if device["display_name"] == "dailiao"]


@on_both_databases
async def test_a_restart_keeps_the_device_and_answers_nothing_again(stage, chat):
    await chat.ask("one")
    assert await stage.bridge.stop() == 0
    await stage.bridge.start()
    await chat.ask("two")

    assert chat.answers() == stage.questions() == ["one", "two"]
    assert len(await devices_of_bot(stage)) == 1


@pytest.mark.parametrize("old_format", [False, True], ids=["new format", "old format"])
@pytest.mark.parametrize("ends_while_down", [False, True], ids=["still running", "over"])
async def test_a_kill_in_mid_turn_gives_one_reply_and_one_bill(stage, old_format, ends_while_down):
    stage.pouchy.settings.old_format = old_format
    chat = await stage.chat()
    release = stage.hold_turns()
    question = await chat.write("one")
    await stage.asked()
    await stage.bridge.kill()
    if ends_while_down:
        release.set()
    await stage.bridge.start()
    if not ends_while_down:
        await eventually(lambda: stage.pouchy.requests.count("input") > 1)
        release.set()
    await chat.reply_to(question)
    await chat.ask("two")

    assert chat.answers() == stage.questions() == ["one", "two"]


async def test_a_kill_after_sending_gives_one_reply_even_on_a_new_device(stage):
    proxy = await stage.proxy()
    chat = await stage.chat()
    release = stage.hold_turns()
    question = await chat.write("one")
    await stage.asked()
    await chat.write("two")
    proxy.on("/send/", hang, after_effect=True)
    proxy.lose("dailiao.answers")
    release.set()
    await chat.reply_to(question)
    await stage.bridge.kill()
    proxy.heal()
    async with Person(stage.homeserver.url, stage.bot, PASSWORD) as bot:
        await bot.call("POST", "/logout/all", {})
    await stage.bridge.start()
    await chat.ask("three")

    assert "\n".join(chat.answers()) == "one\ntwo\nthree"


async def test_a_hundred_messages_sent_while_down_all_arrive_in_order(stage, chat):
    await stage.bridge.kill()
    texts = [f"message {number}" for number in range(101)]
    events = [await chat.write(text) for text in texts]
    await stage.bridge.start()
    await chat.reply_to(events[-1])

    assert "\n".join(stage.questions()).split("\n") == texts
    assert [e for reply in chat.replies() for e in reply["content"]["dailiao.answers"]] == events


async def test_an_off_sent_while_down_is_obeyed_before_any_reply(stage, chat):
    await stage.bridge.kill()
    await chat.owner.say(chat.control.room, "!off")
    await chat.write("anyone?")
    await stage.bridge.start()
    await chat.control.hears("Answering is off, so this")
    await chat.control.command("!on", "Answering is on")
    await chat.ask("now?")

    assert stage.questions() == ["now?"]


async def test_work_in_a_new_room_begins_at_the_invitation(stage, chat):
    await stage.bridge.kill()
    room = await chat.owner.open_room(chat.visitor.id)
    await chat.visitor.until(lambda: chat.visitor.id in chat.visitor.members(room))
    await chat.visitor.say(room, "history")
    await chat.owner.invite(room, stage.bot)
    texts = [f"work {number}" for number in range(60)]
    for text in texts:
        await chat.visitor.say(room, text)
    await stage.bridge.start()
    await chat.visitor.until(lambda: chat.visitor.heard(stage.bot, room))

    assert stage.questions() == ["\n".join(texts)]


async def test_a_second_bridge_on_the_same_store_is_refused(stage, chat):
    first = stage.bridge.process
    await stage.bridge.spawn()
    status = await stage.bridge.exit_status()
    stage.bridge.process = first
    await chat.ask("one")

    assert status == 2
    assert "already running" in stage.bridge.log_file.read_text()
    assert chat.answers() == ["one"]


async def test_a_wrong_password_names_its_key(stage):
    stage.bridge.config["matrix"]["password"] = "not this one"
    await stage.bridge.spawn()

    assert await stage.bridge.exit_status() == 2
    log = stage.bridge.log_file.read_text()
    assert "matrix.password" in log
    assert "Traceback" not in log


async def test_an_access_token_serves_in_place_of_a_password(stage):
    login = {"type": "m.login.password", "user": stage.bot, "password": PASSWORD}
    answer = await (await stage.person("Operator")).call("POST", "/login", login)
    del stage.bridge.config["matrix"]["password"]
    stage.bridge.config["matrix"]["access_token"] = answer["access_token"]
    chat = await stage.chat()
    await chat.ask("hello")

    assert chat.answers() == ["hello"]
