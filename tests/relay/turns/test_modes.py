import pytest

from bridge.core.events import ON_BEHALF_OF
from bridge.core.limits import HOUR, MINUTE
from tests.relay.rig import ALICE, BOB, CAROL, SECOND
from tests.support.waiting import eventually


async def test_auto_answers_at_once_and_types_only_meanwhile(rig, any_chat):
    async with rig.turn_in_flight():
        await any_chat.write("hello")
        assert any_chat.sees_typing
    assert (any_chat.answers(), any_chat.sees_typing) == (["hello"], False)
    assert any_chat.replies()[0].content[ON_BEHALF_OF] == ALICE


async def test_away_answers_everything_once_the_grace_period_has_passed(rig, any_chat):
    await rig.command("!mode away 10m")
    await any_chat.write("one")
    await rig.restart(after=9 * MINUTE)
    await any_chat.write("two")
    await rig.advance(MINUTE - SECOND)
    assert (rig.companion.questions, any_chat.saw_typing) == ([], False)
    await rig.advance(SECOND)
    assert any_chat.answers() == ["one\ntwo"]


async def test_away_never_answers_what_the_owner_has(rig, any_chat):
    await rig.command("!mode away")
    await any_chat.write("hello")
    await rig.advance(4 * MINUTE)
    await any_chat.owner_writes("hi")
    await rig.advance(HOUR)
    assert (rig.companion.questions, any_chat.saw_typing) == ([], False)


async def test_leaving_away_answers_what_was_waiting(rig, chat):
    await rig.command("!mode away")
    await chat.write("hello")
    await rig.command("!mode auto")
    assert chat.answers() == ["hello"]


async def test_watch_reports_each_message_and_never_answers_it(rig, any_chat):
    await rig.command("!mode watch")
    await any_chat.write("one")
    await any_chat.write("two")
    await rig.command("!mode auto")
    assert [notice.split("\n")[1] for notice in rig.notices("wrote:")] == ["> one", "> two"]
    assert (rig.companion.questions, any_chat.saw_typing) == ([], False)


async def test_a_mode_for_one_person_outweighs_the_mode_for_all_until_it_is_reset(rig, chat):
    other = await rig.chat(CAROL)
    await rig.command(f"!mode auto {BOB}")
    await rig.command("!mode watch")
    await chat.write("one")
    await other.write("one")
    await rig.command("!mode default bob")
    await chat.write("two")
    assert (chat.answers(), other.answers()) == (["one"], [])


@pytest.mark.parametrize("command", ["!mode watch", "!mode draft", "!pause", "!off", "!block bob"])
async def test_a_change_of_mind_in_mid_turn_stops_the_typing_and_the_reply(rig, chat, command):
    async with rig.turn_in_flight():
        await chat.write("hello")
        await rig.command(command)
        await eventually(lambda: not chat.sees_typing)
    assert chat.answers() == []
    assert len(rig.drafts()) == (command == "!mode draft")
