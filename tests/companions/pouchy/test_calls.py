"""A call shares its conversation's session with the text turns."""

import pytest

from bridge.companions.errors import NotRepresentative, Unavailable
from bridge.companions.protocol import Utterance
from bridge.demo.pouchy import ALL_SCOPES, ToolUse
from tests.companions.rig import OWNER, until

HELLO = [Utterance(True, "Hello.")]


@pytest.fixture
def call(rig, pouchy):
    pouchy.issue_token([*ALL_SCOPES, "call"], rig.token)
    pouchy.call_provider = lambda _: {"provider": "openai-realtime", "clientSecret": "ek_1"}
    return lambda lines=HELLO: rig.companion.call(rig.chat_info(tools=()), "en", lines)


async def test_the_end_gets_the_last_sixty_lines_cut_to_pouchys_limit(call, pouchy):
    async with call([Utterance(False, f"{n:03}" + "😀" * 300) for n in range(70)]):
        pass
    await until(lambda: pouchy.transcripts)
    texts = [each["text"] for each in pouchy.transcripts[0]]
    assert texts == [f"{n:03}" + "😀" * 248 for n in range(10, 70)]


async def test_the_end_spares_a_newer_call(call, pouchy):
    async with call():
        (session,) = pouchy.sessions.values()
        session.call = "another replica's"
    await until(lambda: pouchy.ended)
    assert session.call == "another replica's"


async def test_the_end_waits_for_a_text_turn_which_keeps_its_tools(call, rig, pouchy):
    release = rig.hold_turns()
    asking = await rig.start_turn("hi")
    for _ in range(2):
        async with call():
            pass
    (session,) = pouchy.sessions.values()
    assert "clock" in [tool["name"] for tool in session.tools]
    release.set()
    assert (await asking).text
    assert not pouchy.ended
    rig.companion.settle(1, "t1")
    await until(lambda: pouchy.ended)
    assert (len(pouchy.transcripts[0]), session.call) == (2, None)
    assert await rig.say("again")


async def test_a_session_does_not_idle_out_in_a_call(call, rig, pouchy):
    await rig.restart(idle_seconds=0)
    async with call():
        await rig.say("hi")
        await rig.say("in another room", room=2)
        await until(lambda: pouchy.ended)
        assert not pouchy.transcripts
    await until(lambda: pouchy.transcripts)


async def test_a_turn_that_a_crash_left_paused_is_not_abandoned(call, rig, pouchy):
    async def script(turn):
        return "It is noon." if turn.tool_answers else [ToolUse("clock", {})]

    pouchy.script = script
    pouchy.hang("tool-result")
    asking = await rig.start_turn("time?")
    await until(lambda: "tool-result" in pouchy.requests)
    await rig.restart()
    with pytest.raises(Unavailable):
        await asking
    async with call():
        pass
    assert await rig.say("time?", "t1", is_repeat=True) == "It is noon."
    assert len(pouchy.ledger) == 1
    rig.companion.dismiss(OWNER)
    await until(lambda: pouchy.transcripts)


async def test_a_call_leaves_the_checkpoint_as_it_was(call, rig, pouchy):
    await rig.say("hi")
    await rig.restart()
    before = dict(rig.host.checkpoints)
    async with call():
        pass
    await until(lambda: pouchy.ended)
    assert rig.host.checkpoints == before


async def test_a_shutdown_sends_the_transcript(call, rig, pouchy):
    async with call():
        await rig.stop()
    assert pouchy.transcripts == [[{"role": "user", "text": "Hello."}]]


async def test_a_call_whose_answer_was_lost_is_metered_no_longer(call, pouchy):
    pouchy.disconnect("call", after_effect=True)
    with pytest.raises(Unavailable):
        await call().__aenter__()
    await until(lambda: pouchy.ended)
    assert [each.call for each in pouchy.sessions.values()] == [None]


async def test_no_call_is_begun_in_a_session_that_is_not_representative(call, pouchy):
    pouchy.settings.knows_visitors = False
    with pytest.raises(NotRepresentative):
        await call().__aenter__()
    assert "call" not in pouchy.requests
