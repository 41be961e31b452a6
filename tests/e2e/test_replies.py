import hashlib

import pytest

from tests.e2e.rig import bodies, on_both_databases
from tests.support.waiting import eventually


async def test_a_visitor_gets_one_labelled_and_marked_reply(rig, chat):
    question = await chat.write("Is **Alice** in?")
    content = (await chat.reply_to(question))["content"]

    assert content["msgtype"] == "m.text"
    assert content["body"] == (
        "🤖 Alice's AI companion: You said: Is **Alice** in?\n\n"
        "Send `!stop` if you want no AI replies here."
    )
    assert "<strong>Alice</strong>" in content["formatted_body"]
    assert content["m.mentions"] == {}
    assert content["dailiao.on_behalf_of"] == chat.owner.id
    assert content["dailiao.answers"] == [question]
    (turn,) = rig.pouchy.ledger
    assert (turn.text, turn.display_name) == ("Is **Alice** in?", "Bob")
    assert turn.surface == f"matrix:{chat.room}"
    assert turn.visitor_id == hashlib.sha256(chat.visitor.id.encode()).hexdigest()[:48]


@pytest.mark.parametrize("old_format", [False, True], ids=["new format", "old format"])
async def test_replies_go_on_after_the_streams_window_has_turned(rig, old_format):
    rig.pouchy.settings.window = 0.3
    rig.pouchy.settings.old_format = old_format
    chat = await rig.chat()
    await chat.ask("before")
    streams = rig.pouchy.requests.count("stream")
    await eventually(lambda: rig.pouchy.requests.count("stream") >= streams + 2)
    await chat.ask("after")

    assert chat.answers() == rig.questions() == ["before", "after"]


@on_both_databases
async def test_messages_during_a_turn_are_merged_edited_and_redacted_while_queued(rig, chat):
    release = rig.hold_turns()
    first = await chat.write("one")
    await rig.asked()
    sum_ = await chat.write("2+2?")
    regret = await chat.write("I take this back")

    def edit(target, text):
        return {
            "m.new_content": {"msgtype": "m.text", "body": text},
            "m.relates_to": {"rel_type": "m.replace", "event_id": target},
        }

    await chat.write("* 2+3?", **edit(sum_, "2+3?"))
    await chat.write("* uno", **edit(first, "uno"))
    await chat.owner.say(chat.room, "* forged", **edit(sum_, "forged"))
    await chat.visitor.call("PUT", f"/rooms/{chat.room}/redact/{regret}/1", {})
    last = await chat.write("three")
    await chat.taken_in(last)
    release.set()
    await chat.reply_to(last)

    assert chat.answers() == ["one", "2+3?\nthree"]


async def test_notices_and_other_companions_are_never_answered(rig, chat):
    await chat.write("beep", msgtype="m.notice")
    await chat.write("boop", **{"dailiao.on_behalf_of": chat.visitor.id})
    await chat.ask("!off")

    assert rig.questions() == ["!off"]


async def test_malformed_events_stop_nothing(rig, chat):
    for content in (
        {"msgtype": "m.image", "body": "", "file": {}, "info": {"thumbnail_file": 7}},
        {"msgtype": "m.text", "body": "", "m.relates_to": [], "m.new_content": 3},
    ):
        await chat.visitor.send(chat.room, "m.room.message", content)
    await chat.visitor.send(chat.room, "m.room.encrypted", {"algorithm": 1})
    await chat.ask("still there?")

    unseen = "[sent a picture] [You cannot see this picture.]"
    assert "\n".join(rig.questions()) == f"{unseen}\nstill there?"


async def test_a_long_reply_arrives_whole_and_in_order(rig, chat):
    text = "".join(f"第{number}句话在这里。" for number in range(1600))

    async def script(_):
        return text

    rig.pouchy.script = script
    await chat.write("tell me everything")
    await chat.visitor.until(lambda: any(body.endswith(text[-12:]) for body in chat.answers()))

    parts = [body.removeprefix("🤖 Alice's AI companion: ") for body in bodies(chat.replies())]
    assert len(parts) > 1
    assert "".join(parts) == text


async def test_typing_shows_during_a_turn_and_ends_with_it(rig, chat):
    release = rig.hold_turns()
    await chat.write("hello")
    await chat.visitor.until(lambda: chat.visitor.typing[chat.room] == [rig.bot])
    release.set()
    await chat.visitor.until(lambda: chat.replies() and not chat.visitor.typing[chat.room])

    assert chat.answers() == ["hello"]


async def test_the_owner_writing_withholds_a_reply_in_flight(rig, chat):
    release = rig.hold_turns()
    await chat.write("anyone?")
    await chat.visitor.until(lambda: chat.visitor.typing[chat.room])
    await chat.owner.say(chat.room, "Here I am")
    await chat.visitor.until(lambda: not chat.visitor.typing[chat.room])
    release.set()
    await eventually(lambda: rig.bridge.logged("messages finished", outcome="withheld"))
    await chat.control.flush()

    assert chat.replies() == []


async def test_one_slow_owner_delays_no_other(rig, chat):
    other = await rig.chat(await rig.enrol(await rig.person("Carol")))
    rig.pouchy.hang("input", token=chat.control.token)
    await chat.write("stuck")
    await eventually(lambda: "input" in rig.pouchy.requests)
    await other.ask("free")

    assert (chat.answers(), other.answers()) == ([], ["free"])


async def test_what_a_companion_says_unprompted_goes_to_the_owner_alone(rig, chat):
    await chat.ask("hello")
    surface = f"matrix:{chat.room}"
    rig.pouchy.emit("companion.social_message", {"text": "a friend's secret"}, surface=surface)
    rig.pouchy.emit("companion.message", {"text": "I was thinking"}, surface=surface)
    await chat.control.hears("I was thinking")
    await chat.ask("again")

    assert chat.answers() == ["hello", "again"]
    assert not chat.control.notices("a friend's secret")
