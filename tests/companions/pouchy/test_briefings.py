import asyncio

import pytest

from bridge.companions.errors import AgentFailed, Rejected
from bridge.companions.pouchy.briefings import SCOPE, TOOL
from bridge.companions.protocol import Tool
from bridge.core.briefing import NO_NEW_MESSAGE
from bridge.core.media import File
from bridge.demo.pouchy import ALL_SCOPES, Failed, ToolUse, echo
from tests.companions.briefings import ANSWER, briefing
from tests.companions.pouchy.test_tools import uses
from tests.companions.rig import TOOLS, cancel, until

NOTE = "The rate is €90."
ANSWERED = briefing(answers=[ANSWER])
FETCH, SILENCE = [ToolUse(TOOL.name)], [ToolUse("stay_silent")]


@pytest.fixture
def no_scope(rig, pouchy):
    rig.token = pouchy.issue_token(set(ALL_SCOPES) - {SCOPE})


async def obedient(turn):
    """It says what it was told, and fetches that if need be."""
    told = turn.instructions or "".join(answer.result for answer in turn.tool_answers)
    return told or FETCH


@pytest.mark.parametrize(("handling", "inputs"), [("granted", 3), ("refused", 4), ("ignored", 3)])
async def test_the_briefing_arrives_and_a_refusal_is_met_once(rig, pouchy, handling, inputs):
    pouchy.settings.instructions, pouchy.script = handling, obedient
    for turn in range(3):
        assert NOTE in await rig.say("Hello", briefing=briefing(NOTE))
        if turn == 1:
            await rig.restart()
    assert [turn.text for turn in pouchy.ledger] == ["Hello"] * 3
    assert pouchy.requests.count("input") == inputs
    assert rig.host.calls == []


async def test_without_the_scope_the_tool_gives_the_answer(rig, pouchy, no_scope, either_format):
    pouchy.script = obedient
    assert ANSWER.text in await rig.say(NO_NEW_MESSAGE, briefing=ANSWERED)
    assert TOOL.name in pouchy.ledger[0].text
    assert ANSWER.text not in pouchy.ledger[0].text
    assert (pouchy.requests.count("session"), pouchy.requests.count("input")) == (1, 1)


async def test_a_briefing_too_long_for_instructions_is_fetched_that_once(rig, pouchy):
    pouchy.script = obedient
    await rig.say("one", briefing=briefing("x" * 33_000))
    await rig.say("two", briefing=briefing())
    assert [bool(turn.instructions) for turn in pouchy.ledger] == [False, True]


async def test_instructions_are_not_blamed_for_another_refusal(rig, pouchy):
    pouchy.fail("input", 400, times=3)
    with pytest.raises(Rejected):
        await rig.ask("one", briefing=briefing())
    await rig.say("two", briefing=briefing(), pictures=[File("a.jpg", "image/jpeg", b"a")])
    assert [bool(turn.instructions) for turn in pouchy.ledger] == [True]


async def test_an_ordinary_reply_need_not_fetch(rig, no_scope):
    assert await rig.say("Hello", briefing=briefing(NOTE)) == "You said: Hello"


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("told", [ANSWERED, briefing(changes=[ANSWER.text])])
async def test_a_reply_that_never_fetched_the_owners_word_is_asked_for_again(
    rig, pouchy, no_scope, either_format, told, restarts
):
    progress = []
    with pytest.raises(AgentFailed):
        await rig.ask("Well?", briefing=told, on_progress=progress.append)
    if restarts:
        await rig.restart()
    pouchy.script = obedient

    assert ANSWER.text in await rig.say("Well?", "t1", is_repeat=True, briefing=told)
    assert (len(pouchy.ledger), progress, await rig.for_owner()) == (2, [], [])


async def test_a_refusal_makes_the_same_turn_fetch(rig, pouchy):
    pouchy.settings.instructions = "refused"
    for attempt in range(3):
        with pytest.raises(AgentFailed):
            await rig.ask("Well?", briefing=ANSWERED, is_repeat=attempt > 0)
    assert [turn.turn_id for turn in pouchy.ledger] == ["t1", "t1-2", "t1-3"]


async def test_a_fetch_counts_only_for_its_own_try(rig, pouchy, no_scope, either_format):
    pouchy.script = uses(FETCH, "One.", FETCH, Failed(), then="Made up.")
    await rig.say("one", briefing=ANSWERED)
    for attempt in range(2):
        with pytest.raises(AgentFailed):
            await rig.ask("two", briefing=ANSWERED, is_repeat=attempt > 0)


@pytest.mark.parametrize("handling", ["granted", "refused"])
async def test_a_crash_after_the_model_was_briefed_costs_no_second_turn(
    rig, pouchy, either_format, handling
):
    pouchy.settings.instructions = handling
    briefed, release = asyncio.Event(), asyncio.Event()

    async def script(turn):
        if (outcome := await obedient(turn)) != FETCH:
            briefed.set()
            await release.wait()
        return outcome

    pouchy.script = script
    asking = await rig.start_turn("Well?", briefing=ANSWERED)
    await briefed.wait()
    await cancel(asking)
    await rig.restart()
    release.set()

    assert ANSWER.text in await rig.say("Well?", "t1", is_repeat=True, briefing=ANSWERED)
    assert len(pouchy.ledger) == 1


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("last_words", ["", "I will say nothing.", Failed()])
async def test_what_follows_a_silence_is_for_nobody(
    rig, pouchy, either_format, last_words, restarts
):
    pouchy.script = uses(SILENCE, then=last_words)
    assert await rig.say("ok") == ""
    if restarts:
        await rig.restart()
    pouchy.script = echo

    assert await rig.say("Next") == "You said: Next"
    assert (len(pouchy.ledger), await rig.for_owner()) == (2, [])


@pytest.mark.parametrize("after_effect", [False, True])
async def test_a_crash_in_a_silent_turn_disturbs_nobody(rig, pouchy, either_format, after_effect):
    pouchy.script = uses(SILENCE, "I will say nothing.", then="Hello.")
    pouchy.hang("tool-result", after_effect=after_effect)
    asking = await rig.start_turn("ok")
    await until(lambda: "tool-result" in pouchy.requests)
    await cancel(asking)
    await rig.restart()

    assert await rig.say("Next") == "Hello."
    assert await rig.for_owner() == []


async def test_a_change_of_tools_costs_one_request(rig, pouchy, either_format):
    await rig.warm_up()
    for tools in [(*TOOLS, Tool("stay_silent", "", {}))] * 2 + [TOOLS]:
        await rig.say("Hello", tools=tools)
    assert pouchy.requests == ["session", "input", "input", "session", "input"]
    assert ["stay_silent" in turn.tools for turn in pouchy.ledger] == [True, True, False]
    assert len({turn.session for turn in pouchy.ledger}) == 1


async def test_a_change_of_tools_survives_the_loss_of_the_session(rig, pouchy, either_format):
    await rig.warm_up()
    pouchy.sessions.clear()
    pouchy.script = uses([ToolUse("clock")])
    assert await rig.say("Hello", tools=()) == "Done."


async def test_the_silence_of_an_abandoned_turn_does_not_end_the_next(rig, pouchy, either_format):
    tools = [Tool("stay_silent", "", {}, ends_turn=True)]
    release, script = asyncio.Event(), uses(SILENCE, "Bye.", then="Hello.")

    async def slow(turn):
        await release.wait()
        return await script(turn)

    pouchy.script = slow
    await cancel(await rig.start_turn("ok", tools=tools))
    await rig.stop()
    release.set()
    await rig.restart()

    assert await rig.say("My invoice is wrong", tools=tools) == "Hello."
    assert rig.host.calls == []
