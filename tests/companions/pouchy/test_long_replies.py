import pytest

from bridge.companions.errors import ReplyTooLong, Unavailable
from bridge.core.media import File
from bridge.demo.pouchy import ToolUse, echo

HUGE = "x" * 1_100_000


async def assert_is_given_up_and_the_chat_goes_on(rig, pouchy, **options):
    with pytest.raises(ReplyTooLong):
        await rig.ask("a novel, please", **options)
    assert len(pouchy.ledger) == 1
    rig.companion.settle(1, "t1")

    pouchy.script = echo
    assert await rig.say("a line, then") == "You said: a line, then"
    assert await rig.for_owner() == []


@pytest.mark.parametrize("pictures", [(), (File("a.jpg", "image/jpeg", b"\xff\xd8"),)])
async def test_a_reply_of_over_a_megabyte_is_too_long(rig, pouchy, either_format, pictures):
    rig.answer_once_with(HUGE)

    await assert_is_given_up_and_the_chat_goes_on(rig, pouchy, pictures=pictures)


async def test_so_is_one_that_follows_a_tool_call(rig, pouchy, either_format):
    outcomes = [HUGE, [ToolUse("clock")]]

    async def script(_):
        return outcomes.pop()

    pouchy.script = script

    await assert_is_given_up_and_the_chat_goes_on(rig, pouchy)


async def test_one_whose_answer_was_lost_is_not_paid_for_again(rig, pouchy, either_format):
    rig.answer_once_with(HUGE)
    pouchy.fail("input", 504, after_effect=True)
    with pytest.raises(Unavailable):
        await rig.ask("a novel, please")

    await assert_is_given_up_and_the_chat_goes_on(rig, pouchy, is_repeat=True)


async def test_a_huge_unprompted_message_does_not_cost_a_turn_its_reply(rig):
    release = rig.hold_turns()
    asking = await rig.start_turn("hi")

    rig.speak_unprompted(HUGE)
    assert await rig.for_owner() == []
    release.set()

    assert (await asking).text == "You said: hi"


async def test_one_from_before_the_turn_is_not_taken_for_its_reply(rig, pouchy):
    await rig.warm_up()
    await rig.restart()
    rig.speak_unprompted(HUGE)
    outcomes = ["Noon.", [ToolUse("clock")]]

    async def script(_):
        return outcomes.pop()

    pouchy.script = script

    assert await rig.say("the time?", is_repeat=True) == "Noon."
