from dataclasses import replace
from unittest.mock import AsyncMock

import pytest

from bridge.core.limits import HOUR
from bridge.core.turns import ToolCall
from tests.relay.fakes import FakeCompanion
from tests.relay.rig import ALICE, BOB, CAROL, TOKEN
from tests.support.metrics import since_now
from tests.support.replies import without_hint


async def leave_canaries(rig, chat):
    """In each place that holds words: messages, a name, a note, replies, drafts and recaps."""
    await rig.command("!recap on")
    await chat.change(names={BOB: "canary name"})
    await chat.write("canary answered")
    note = ToolCall("call", "notify_owner", {"note": "canary note"})
    await rig.host.use_tool(rig.companion.chat_info, note)
    await rig.host.save_checkpoint(rig.companion.chat_info, "canary checkpoint")
    await rig.command(f"!mode draft {BOB}")
    await chat.write("canary rewritten")
    await rig.command("!say 2 canary own text")
    await chat.owner_writes("canary of the owner's")
    await rig.advance(HOUR)
    await chat.write("canary drafted")
    assert "canary" in await rig.stored()


async def test_forget_erases_one_conversation_and_says_what_remains(rig, any_chat):
    await (await rig.chat(CAROL)).write("kept")
    await leave_canaries(rig, any_chat)
    assert "backend keeps" in await rig.command(f"!forget {BOB}")
    await rig.react(rig.drafts()[-1], "👍")

    stored = await rig.stored()
    assert "canary" not in stored
    assert "kept" in stored
    assert len(any_chat.replies()) == 2


async def test_logout_erases_everything_and_says_what_remains(rig, any_chat):
    await leave_canaries(rig, any_chat)
    await rig.command("!label canary label")
    assert "keeps its own memory" in await rig.command("!logout")

    stored = await rig.stored()
    assert "canary" not in stored
    assert TOKEN not in stored
    assert set(rig.companion.dismissed) == {ALICE}


@pytest.mark.parametrize("command", ["!forget bob", "!logout"])
async def test_a_reply_in_flight_is_neither_sent_nor_kept(rig, chat, command):
    counts = [since_now("turns_total", outcome=each) for each in ("withheld", "unlinked")]
    async with rig.turn_in_flight():
        await chat.write("canary")
        await rig.command(command)
    assert chat.answers() == []
    assert "canary" not in await rig.stored()
    assert sum(count() for count in counts) == 1


async def test_a_forgotten_visitor_is_answered_afresh_and_their_use_still_counts(rig, chat):
    await chat.write("one")
    await rig.command("!forget bob")
    await chat.write("two")
    assert chat.answers() == ["one", "two"]
    assert "2 of 500" in await rig.command("!status")


@pytest.mark.parametrize(
    ("words", "label"),
    [
        ("🤖", "🤖"),
        ("Alice's helper:", "🤖 Alice's helper:"),
        ("\u202e<s>me", "🤖 <s>me:"),
        ("default", "🤖 Alice's AI companion:"),
    ],
)
async def test_the_owner_words_the_label_but_the_robot_stays(rig, chat, words, label):
    await rig.command("!label earlier")
    await rig.command(f"!label {words}")
    await chat.write("hi")
    [reply] = chat.replies()
    assert without_hint(reply.body) == f"{label} You said: hi"
    assert "<s>" not in reply.content["formatted_body"]


async def test_the_label_cannot_be_removed(rig):
    for words in ("off", "none", '""', "\u2063"):
        assert "cannot be removed" in await rig.command(f"!label {words}")


async def test_a_new_login_shows_the_persona_that_it_takes_over(rig):
    rig.companion.abilities = replace(rig.companion.abilities, takes_persona=True)
    await rig.command("!persona I live in Ghent")
    assert "> I live in Ghent" in await rig.command(f"!login {TOKEN}")


async def test_a_persona_can_be_erased_under_a_backend_that_takes_none(rig):
    plain = rig.companion.abilities
    rig.companion.abilities = replace(plain, takes_persona=True)
    await rig.command("!persona canary")
    rig.companion.abilities = plain
    await rig.command("!persona clear")
    assert "canary" not in await rig.stored()


async def test_forget_names_a_former_backend_that_keeps_its_memory(rig, chat, monkeypatch):
    rig.companions["former"] = FakeCompanion(rig.companion.gate)
    monkeypatch.setattr(rig.companion, "forget", AsyncMock(return_value=True))
    assert "`former`" in await rig.command("!forget bob")
