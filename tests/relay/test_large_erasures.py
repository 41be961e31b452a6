"""An erasure that takes more than one step."""

import pytest

from bridge.core.limits import MINUTE
from tests.relay.rig import BOB, CAROL, TOKEN


@pytest.fixture
async def long_chat(rig, any_chat, monkeypatch):
    monkeypatch.setattr("bridge.store.queries.erasures.ROWS_PER_STEP", 1)
    for number in range(6):
        await any_chat.write(f"the secret {number}")
    return any_chat


@pytest.mark.parametrize("command", [f"!forget {BOB}", "!logout"])
async def test_it_is_finished_after_a_crash_and_the_owner_hears(rig, long_chat, command):
    await rig.command("!lang zh")
    assert "删完后我会告诉你" in await rig.command(command)
    assert "the secret" in await rig.stored()
    await rig.restart()
    await rig.advance(MINUTE)

    stored = await rig.stored()
    assert "the secret" not in stored
    assert len(rig.notices("已全部删除")) == 1
    assert ("'zh'" in stored) == (command != "!logout")


@pytest.mark.parametrize("commands", [[f"!forget {BOB}"], ["!logout", f"!login {TOKEN}"]])
async def test_nothing_is_shown_meanwhile(rig, long_chat, commands):
    for command in commands:
        await rig.command(command)

    assert "Nobody has written" in await rig.command("!digest")
    assert "no message" in await rig.command("!why")
    assert "the secret" in await rig.stored()


async def test_the_chat_goes_on_meanwhile_without_its_past(rig, long_chat):
    await rig.command("!recap on")
    await rig.command("!pause")
    await long_chat.write("the secret, unanswered")
    await rig.command("!resume")
    await rig.command(f"!forget {BOB}")
    await long_chat.write("afterwards")

    assert "the secret" in await rig.stored()
    assert rig.companion.questions[-1] == "afterwards"
    await rig.advance(MINUTE)
    assert "afterwards" in await rig.stored()


async def test_a_message_that_was_held_is_not_answered_meanwhile(rig, long_chat):
    await rig.command("!mode away 30s")
    await long_chat.write("held")
    await rig.command(f"!forget {BOB}")
    await rig.advance(MINUTE)
    assert "held" not in rig.companion.questions


async def test_another_chat_keeps_its_messages(rig, long_chat):
    await (await rig.chat(CAROL)).write("hers")
    await rig.command(f"!forget {BOB}")
    await rig.advance(MINUTE)
    assert "hers" in await rig.command("!digest")


async def test_an_erased_draft_cannot_be_sent(rig, chat):
    await rig.command("!mode draft")
    await chat.write("hello")
    await rig.command(f"!forget {BOB}")
    for command in ("!send 1", "!say 1 mine", "!drop 1"):
        await rig.command(command)
    await rig.react(rig.drafts()[0], "👍")
    assert chat.replies() == []
