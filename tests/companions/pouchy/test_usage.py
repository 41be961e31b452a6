from bridge.core.spending import TokenCount
from bridge.demo.pouchy import ToolUse
from tests.companions.pouchy.test_tools import uses
from tests.companions.rig import cancel


async def test_each_turn_has_its_own_tokens_though_both_channels_report_them(rig):
    for text in ("one", "three"):
        reply = await rig.say(text)
        assert rig.meter.counts == [TokenCount(len(text), len(reply))]


async def test_after_a_tool_call_they_come_from_the_stream(rig, pouchy):
    await rig.restart(usage=10)
    await rig.say("an earlier turn")
    pouchy.script = uses([ToolUse("clock")])
    await rig.say("time?")
    assert rig.meter.counts == [TokenCount(len("time?"), len("Done."))]


async def test_the_tokens_of_an_unprompted_message_are_not_a_turns(rig, pouchy):
    await rig.warm_up()

    async def script(turn):
        if turn.tool_answers:
            return "Done."
        rig.speak_unprompted("By the way")
        pouchy.emit("control.usage", {"promptTokens": 999, "completionTokens": 999})
        return [ToolUse("clock")]

    pouchy.script = script
    await rig.say("time?")
    assert TokenCount(999, 999) not in rig.meter.counts


async def test_a_turn_that_is_recovered_after_a_crash_has_its_tokens(rig, pouchy):
    release = rig.hold_turns()
    await cancel(await rig.start_turn("one"))
    await rig.restart()
    release.set()
    reply = await rig.say("one", "t1", is_repeat=True)
    assert rig.meter.counts == [TokenCount(3, len(reply))]
    assert len(pouchy.ledger) == 1
