"""The owner has a draft rewritten."""

from dataclasses import replace

import pytest

from tests.relay.rig import CAROL


@pytest.fixture
async def draft(rig, chat):
    rig.companion.abilities = replace(rig.companion.abilities, history_length=8000)
    rig.companion.script = lambda _: f"You said: take {len(rig.companion.turns)}"
    await rig.command("!mode draft")
    await chat.write("hello")
    return rig.drafts()[-1]


@pytest.mark.parametrize("command", ["!redo shorter", "!redo 1 shorter", "！重写shorter"])
async def test_a_new_draft_replaces_the_old(rig, chat, draft, command):
    await rig.command(command)
    briefing = rig.companion.briefing
    assert (briefing.changes, briefing.draft) == (["shorter"], "You said: take 1")
    assert rig.companion.questions == ["hello", "hello"]
    await rig.react(draft, "👍")
    assert chat.answers() == []
    await rig.command("!send 2")
    assert chat.answers() == ["take 2"]


async def test_instructions_add_up_and_stay_out_of_the_history_and_the_recap(rig, chat, draft):
    await rig.command("!recap on")
    await rig.command("!redo canary")
    await rig.restart()
    await rig.command("!redo warmer")
    assert rig.companion.briefing.changes == ["canary", "warmer"]
    await rig.command("!send")
    await chat.write("next")
    assert [(each.question, each.reply) for each in rig.companion.history] == [
        ("hello", "You said: take 3")
    ]
    assert rig.companion.questions[-1] == "next"
    assert (rig.companion.briefing.changes, rig.companion.briefing.draft) == ([], "")


async def test_a_reply_to_a_draft_offers_both_readings(rig, chat, draft):
    offer = await rig.reply(draft, "no prices")
    assert "👍" in offer
    assert "🔁" in offer
    await rig.react(rig.control.timeline[-1], "🔁")
    assert rig.companion.briefing.changes == ["no prices"]
    assert (len(rig.drafts()), chat.answers()) == (2, [])


async def test_without_an_instruction_nothing_is_asked(rig, draft):
    await rig.react(draft, "🔁")
    await rig.command("!redo 1")
    assert len(rig.notices("Say what to change")) == 2
    assert len(rig.companion.turns) == 1


async def test_the_rewrite_is_a_draft_even_if_the_mode_has_changed(rig, chat, draft):
    await rig.command("!mode auto")
    await rig.command("!redo shorter")
    assert (len(rig.drafts()), chat.answers()) == (2, [])


async def test_among_several_drafts_it_asks_which(rig, draft):
    await (await rig.chat(CAROL)).write("hi")
    assert "Several drafts" in await rig.command("!redo shorter")


async def test_an_instruction_is_dropped_with_the_message_that_it_was_for(rig, chat, draft):
    async with rig.turn_in_flight():
        await rig.command("!redo shorter")
        await chat.delete(chat.room.timeline[0].id)
    assert len(rig.drafts()) == 1
    await chat.write("another matter")
    assert rig.companion.briefing.changes == []


async def test_a_draft_does_not_show_the_owners_words_as_the_visitors(rig, chat, draft):
    await rig.command("!redo canary")
    assert "> hello" in rig.drafts()[-1].body
    await rig.command("!drop")
    rig.companion.calls = [("ask_owner", {"question": "When?"})]
    await chat.write("when")
    await rig.command("!drop 4")
    await rig.command("!answer 3 canary")
    assert len(rig.drafts()) == 4
    assert chat.visitor in rig.drafts()[-1].body
    assert not any("canary" in each.body for each in rig.drafts())
