"""The owner stays in charge. Each rule has quicker tests in tests/relay and tests/commands."""

import pytest

from bridge.core.ids import link_to
from bridge.demo.pouchy import ToolUse
from tests.e2e.rig import UNSENT, on_both_databases
from tests.support.waiting import eventually


async def draft_in(control, fragment="Draft 1:"):
    await control.hears(fragment)
    heard = control.person.heard(control.rig.bot, control.room)
    [draft] = [event for event in heard if fragment in event["content"]["body"]]
    return draft


async def thumb_up(control, draft):
    relation = {"rel_type": "m.annotation", "event_id": draft["event_id"], "key": "👍🏽"}
    await control.person.send(control.room, "m.reaction", {"m.relates_to": relation})


async def set_typing(chat, *, is_typing):
    path = f"/rooms/{chat.room}/typing/{chat.visitor.id}"
    await chat.visitor.call("PUT", path, {"typing": is_typing, "timeout": 30_000})


async def held(rig, reason):
    await eventually(lambda: rig.bridge.logged("messages held", reason=reason))


async def test_a_takeover_during_a_turn_withholds_its_reply(rig, chat):
    release = rig.hold_turns()
    await chat.write("one")
    await rig.asked()
    await chat.visitor.until(lambda: rig.bot in chat.visitor.typing[chat.room])
    await chat.owner.say(chat.room, "I'll take this")
    await chat.visitor.until(lambda: rig.bot not in chat.visitor.typing[chat.room])
    release.set()
    await chat.write("two")
    await eventually(lambda: rig.bridge.logged("messages finished", outcome="takeover"))
    await chat.owner.say(chat.room, "!resume")
    await chat.control.hears("Resumed")
    await chat.ask("three")

    assert rig.questions() == ["one", f"{UNSENT}\nthree"]
    assert chat.answers() == ["three"]


async def test_a_draft_approved_while_the_bridge_was_down_is_sent_once(rig, chat):
    await chat.control.command("!mode draft", "Mode: draft")
    question = await chat.write("one")
    draft = await draft_in(chat.control)
    await rig.bridge.kill()
    assert chat.answers() == []
    await thumb_up(chat.control, draft)
    await rig.bridge.start()
    await chat.reply_to(question)
    await rig.bridge.kill()
    await rig.bridge.start()
    await chat.control.command("!mode auto", "Mode: auto")
    await chat.ask("two")

    assert chat.answers() == rig.questions() == ["one", "two"]


@on_both_databases
async def test_a_reply_to_a_draft_goes_out_only_once_it_is_confirmed(rig, chat):
    await chat.control.command("!mode draft", "Mode: draft")
    question = await chat.write("lend me 500?")
    relation = {"m.in_reply_to": {"event_id": (await draft_in(chat.control))["event_id"]}}
    for text in ("don't send that", "Not this month"):
        await chat.control.command(text, f"> {text}", **{"m.relates_to": relation})
    await rig.bridge.kill()
    assert chat.replies() == []
    await thumb_up(chat.control, await draft_in(chat.control, "> Not this month"))
    await rig.bridge.start()

    assert (await chat.reply_to(question))["content"]["body"] == "✍️ Alice: Not this month"


async def test_away_answers_only_if_the_owner_does_not(rig, chat):
    await chat.control.command("!takeover off", "answers the next message")
    await chat.control.command("!mode away 1h", "Mode: away")
    await chat.write("one")
    await held(rig, "grace")
    await chat.taken_in(await chat.owner.say(chat.room, "I'm here"))
    await chat.control.command("!mode away 2s", "Mode: away")
    await chat.ask("two")

    assert chat.answers() == rig.questions() == ["two"]


@pytest.mark.parametrize("is_told", [True, False], ids=["after the notice", "before the call"])
async def test_a_call_for_the_owner_across_a_kill_notifies_once_and_ends_its_turn(
    rig, chat, is_told
):
    release = rig.hold_turns()
    after_release = rig.pouchy.script

    async def script(turn):
        reply = await after_release(turn)
        return reply if turn.tool_answers else [ToolUse("notify_owner", {"note": "Bob is outside"})]

    rig.pouchy.script = script
    question = await chat.write("let me in")
    await rig.asked()
    if is_told:
        rig.pouchy.hang("tool-result")
        release.set()
        await chat.control.hears("Bob is outside")
        await eventually(lambda: "tool-result" in rig.pouchy.requests)
    await rig.bridge.kill()
    release.set()
    await rig.bridge.start()
    await chat.reply_to(question)
    await chat.control.flush()

    [notice] = chat.control.notices("Bob is outside")
    [turn] = rig.pouchy.ledger
    assert link_to(chat.room) in notice
    assert [answer.ok for answer in turn.tool_answers] == [True]
    assert chat.answers() == ["let me in"]


async def test_a_visitor_neither_runs_an_owners_command_nor_sees_its_output(rig, chat):
    commands = ["!pause", "!status", "!logout"]
    for command in commands:
        await chat.ask(command)
    theirs = await rig.control(chat.visitor)
    for command in ("!off", "!digest", f"!why {chat.visitor.id}"):
        await theirs.command(command, "not connected a companion")
    await chat.owner.say(chat.room, "!pause")
    await chat.control.hears("are paused")
    await chat.control.command("!digest", "!logout")
    await chat.owner.say(chat.room, "!resume")
    await chat.control.hears("Resumed")
    await chat.ask("still there?")

    assert chat.answers() == [*commands, "still there?"]
    assert set(chat.visitor.timelines) == {chat.room, theirs.room}
    assert all("`!login" in notice for notice in theirs.notices())


async def test_a_burst_is_answered_once_its_typing_stops(rig, chat):
    await set_typing(chat, is_typing=True)
    await chat.write("one")
    await held(rig, "typing")
    last = await chat.write("two")
    await set_typing(chat, is_typing=False)
    await chat.reply_to(last)

    assert chat.answers() == rig.questions() == ["one\ntwo"]


@on_both_databases
async def test_a_draft_for_a_linked_chat_is_encrypted_at_both_ends(rig):
    alice, bob = await rig.element("Alice"), await rig.element("Bob")
    control = await rig.linked(alice)
    await control.verify_by_emoji()
    await control.command("!mode draft", "Mode: draft")
    chat = await rig.direct_chat(control, bob)
    question = await chat.write("lunch?")
    draft = await draft_in(control)
    assert chat.answers() == []
    await thumb_up(control, draft)
    reply = await chat.reply_to(question)

    assert draft["wire_type"] == reply["wire_type"] == "m.room.encrypted"
    assert (reply["sender"], reply["shield"]) == (alice.id, 0)
    assert chat.answers() == ["lunch?"]


async def test_a_later_resume_does_not_bring_an_old_takeover_back(rig, chat):
    await chat.taken_in(await chat.owner.say(chat.room, "I am here myself."))
    await chat.control.command("!resume", "Resumed")
    release = rig.hold_turns()
    question = await chat.write("one")
    await rig.asked()
    await chat.control.command("!resume", "Resumed nothing")
    release.set()

    await chat.reply_to(question)
