import pytest

from bridge.companions.errors import AgentFailed
from bridge.demo.pouchy import Failed, ToolAnswer, ToolUse
from tests.companions.rig import cancel, until


def uses(*rounds, then="Done."):
    """A script that pauses once for each list of calls."""
    remaining = list(rounds)

    async def script(_):
        return remaining.pop(0) if remaining else then

    return script


async def test_every_call_is_answered_once_known_or_not(rig, pouchy, either_format):
    pouchy.script = uses(
        [ToolUse("clock", {"zone": "UTC"}), ToolUse("teleport")], [ToolUse("clock")]
    )

    assert await rig.say("what time is it?") == "Done."

    assert [tool["name"] for tool in pouchy.handshakes[0]["tools"]] == ["read_briefing", "clock"]
    assert [call.arguments for call in rig.host.calls] == [{"zone": "UTC"}, {}, {}]
    answers = sorted((answer.name, answer.ok) for answer in pouchy.ledger[0].tool_answers)
    assert answers == [("clock", True), ("clock", True), ("teleport", False)]
    assert pouchy.requests.count("tool-result") == 3


@pytest.mark.parametrize("after_effect", [False, True])
async def test_a_result_is_posted_again_without_running_the_tool_again(
    rig, pouchy, either_format, after_effect
):
    pouchy.script = uses([ToolUse("clock")])
    pouchy.fail("tool-result", after_effect=after_effect)

    assert await rig.say("what time is it?") == "Done."
    assert len(rig.host.calls) == 1


@pytest.mark.parametrize(
    ("is_old", "keeps_checkpoint"), [(False, True), (False, False), (True, True)]
)
async def test_a_turn_paused_before_a_crash_is_finished(rig, pouchy, is_old, keeps_checkpoint):
    pouchy.settings.old_format = is_old
    pouchy.script = uses([ToolUse("clock")])
    pouchy.hang("tool-result")
    asking = await rig.start_turn("what time is it?")
    await until(lambda: "tool-result" in pouchy.requests)
    await cancel(asking)
    await rig.restart()
    if not keeps_checkpoint:
        # Only `pendingToolCalls` can tell of the call now.
        rig.host.checkpoints.clear()

    assert await rig.say("what time is it?", "t1", is_repeat=True) == "Done."
    [turn] = pouchy.ledger
    assert turn.tool_answers == [ToolAnswer("clock", True, "noon")]


async def test_a_tool_that_raises_does_not_leave_the_turn_paused(rig, pouchy, either_format):
    await rig.warm_up()
    pouchy.script = uses([ToolUse("clock")])
    rig.host.is_down = True

    assert await rig.say("what time is it?") == "Done."
    assert not pouchy.ledger[0].tool_answers[0].ok


async def test_a_failure_after_a_tool_ends_the_attempt(rig, pouchy, either_format):
    pouchy.script = uses([ToolUse("clock")], then=Failed())

    with pytest.raises(AgentFailed):
        await rig.ask("what time is it?")
