import asyncio
import math

import pytest

from bridge.companions.errors import AgentFailed, Moderated, RateLimited, Rejected, Unavailable
from bridge.core.ids import visitor_id
from bridge.demo.pouchy import Blocked, Failed
from tests.companions.rig import VISITOR, cancel, until


async def test_a_turn_is_taken_as_the_owners_representative(rig, pouchy, either_format):
    assert await rig.say("你好", "t1") == "You said: 你好"

    [turn] = pouchy.ledger
    assert (turn.token, turn.surface, turn.turn_id) == (
        rig.token,
        "matrix:!room1:example.org",
        "t1",
    )
    assert (turn.visitor_id, turn.display_name) == (visitor_id(VISITOR), "Bob")
    assert await rig.for_owner() == []


async def test_a_warm_turn_costs_one_request_and_no_write(rig, pouchy, either_format):
    await rig.warm_up()
    saves = rig.host.saves

    assert [await rig.say(text) for text in "ab"] == ["You said: a", "You said: b"]
    assert pouchy.requests == ["input", "input"]
    assert rig.host.saves == saves


async def test_a_cold_turn_does_not_wait_for_the_event_stream(rig, pouchy):
    await rig.warm_up()
    await rig.restart()
    rig.speak_unprompted("a backlog")
    pouchy.hang("stream", times=math.inf)

    assert await rig.say("hi") == "You said: hi"


async def test_the_companion_learns_a_visitors_new_name(rig, pouchy):
    await rig.warm_up()

    await rig.say("hi", visitor_name="Robert")

    assert pouchy.ledger[-1].display_name == "Robert"


async def test_an_unsettled_reply_is_given_again_without_a_request(rig, pouchy, either_format):
    await rig.warm_up()

    first, second = await rig.ask("hi"), await rig.ask("hi", is_repeat=True)

    assert first.text == second.text
    assert pouchy.requests == ["input"]


async def test_the_stream_gives_the_reply_when_the_post_hangs(rig, pouchy):
    pouchy.hang("input", after_effect=True)

    assert await rig.say("hi") == "You said: hi"
    assert len(pouchy.ledger) == 1


async def test_on_the_old_format_it_does_so_at_the_next_attempt(rig, pouchy, old_format):
    pouchy.hang("input", after_effect=True)
    asking = await rig.start_turn("hi")
    await rig.for_owner()
    await cancel(asking)

    assert await rig.say("hi", "t1", is_repeat=True) == "You said: hi"


@pytest.mark.parametrize("crashes", [False, True])
async def test_of_two_messages_that_name_no_turn_neither_is_sent(rig, pouchy, old_format, crashes):
    await rig.restart(quiet=1)
    release = rig.hold_turns()
    asking = await rig.start_turn("hi")
    rig.speak_unprompted("psst")
    if crashes:
        await cancel(asking)
        await rig.restart(quiet=1)
        asking = rig.ask("hi", is_repeat=True)
    else:
        await rig.for_owner()
    release.set()

    with pytest.raises(Rejected):
        await asking
    assert await rig.for_owner() == ["psst", "You said: hi"]
    rig.companion.settle(1, "t1")
    assert await rig.say("again") == "You said: again"


@pytest.mark.parametrize("outcome", [Blocked(), "Hello."])
async def test_a_lost_answer_is_asked_for_again_since_it_may_say_blocked(rig, pouchy, outcome):
    rig.answer_once_with(outcome)
    pouchy.hang("input", after_effect=True)
    await cancel(await rig.start_turn("hi"))
    await rig.restart()

    [result] = await asyncio.gather(rig.say("hi", "t1", is_repeat=True), return_exceptions=True)

    assert result == "Hello." if outcome == "Hello." else isinstance(result, Moderated)
    assert len(pouchy.ledger) == 1


async def test_a_reply_to_another_turn_is_dropped(rig, pouchy):
    release = rig.hold_turns()
    asking = await rig.start_turn("hi")

    pouchy.emit("companion.message", {"text": "stale", "replyTo": "another"})

    assert await rig.for_owner() == []
    release.set()
    assert (await asking).text == "You said: hi"


async def test_an_unprompted_message_in_mid_turn_goes_to_the_owner(rig):
    release = rig.hold_turns()
    asking = await rig.start_turn("hi")

    rig.speak_unprompted("psst")

    assert await rig.for_owner() == ["psst"]
    release.set()
    assert (await asking).text == "You said: hi"


async def test_an_older_unprompted_message_is_not_taken_for_the_reply(rig, pouchy, either_format):
    await rig.warm_up()
    await rig.restart()
    rig.speak_unprompted("psst")

    assert await rig.say("hi") == "You said: hi"
    assert await rig.for_owner() == ["psst"]


async def test_a_message_missed_in_a_drop_is_not_taken_for_the_reply(rig, pouchy, old_format):
    await rig.warm_up()
    pouchy.hang("stream")
    pouchy.cut_streams()
    await until(lambda: "stream" in pouchy.requests)
    rig.speak_unprompted("psst")

    assert await rig.say("hi") == "You said: hi"
    assert await rig.for_owner() == ["psst"]


async def test_a_message_during_a_refused_post_is_not_its_reply(rig, pouchy, old_format):
    await rig.restart(grace=10)
    await rig.warm_up()
    pouchy.fail("input", 429)
    [fault] = pouchy.faults
    refuse = fault.respond

    async def speak_then_refuse(request):
        rig.speak_unprompted("psst")
        await rig.for_owner()
        return await refuse(request)

    fault.respond = speak_then_refuse
    with pytest.raises(RateLimited):
        await rig.ask("hi")

    assert await rig.say("hi", "t1", is_repeat=True) == "You said: hi"
    assert await rig.for_owner() == ["psst"]


async def test_an_abandoned_turns_reply_is_not_the_next_turns(rig, pouchy, either_format):
    release = rig.hold_turns()
    await cancel(await rig.start_turn("first"))
    rig.companion.settle(1, "t1")

    second = asyncio.create_task(rig.say("second"))
    await until(lambda: pouchy.requests.count("input") >= 3)
    release.set()

    assert await second == "You said: second"
    assert [turn.text for turn in pouchy.ledger] == ["first", "second"]


@pytest.mark.parametrize("poll_latency", [0, 0.03])
@pytest.mark.parametrize("restarts", [False, True])
async def test_moderations_canned_text_reaches_nobody(
    rig, pouchy, either_format, poll_latency, restarts
):
    await rig.restart(grace=10, quiet=0.3)
    pouchy.settings.poll_latency = poll_latency
    rig.answer_once_with(Blocked())

    for is_repeat in (False, True):
        with pytest.raises(Moderated):
            await rig.ask("something vile", is_repeat=is_repeat)
    rig.companion.settle(1, "t1")
    if restarts:
        await rig.restart(quiet=0.3)

    assert await rig.say("sorry") == "You said: sorry"
    assert await rig.for_owner() == []


async def test_a_failed_turn_may_be_sent_again(rig, either_format):
    rig.answer_once_with(Failed())

    with pytest.raises(AgentFailed):
        await rig.ask("hi")

    assert await rig.say("hi", "t1", is_repeat=True) == "You said: hi"


async def test_the_stream_reports_a_failure_when_the_post_hangs(rig, pouchy, either_format):
    rig.answer_once_with(Failed())
    pouchy.hang("input", after_effect=True)

    with pytest.raises(AgentFailed):
        await rig.ask("hi")


async def test_an_empty_reply_is_a_failure_that_a_repeat_mends(rig, either_format):
    rig.answer_once_with(" ")

    with pytest.raises(AgentFailed):
        await rig.ask("hi")

    assert await rig.say("hi", "t1", is_repeat=True) == "You said: hi"


async def test_an_attempt_has_a_deadline(rig):
    await rig.restart(turn=0.1)
    rig.hold_turns()

    with pytest.raises(Unavailable):
        await rig.ask("hi")


async def test_half_a_surrogate_pair_can_be_sent_and_is_never_returned(rig, either_format):
    assert await rig.say("a\ud83db") == "You said: a\ufffdb"
