"""Bursts, old messages and loops."""

from bridge.core.limits import BURST_WAIT, DAY, HOUR, LAST_WORD_WAIT, MINUTE
from tests.relay.rig import ALICE, SECOND


async def test_a_lone_message_waits_for_nothing(chat):
    await chat.types()
    await chat.types(is_typing=False)
    await chat.write("hello")
    assert chat.answers() == ["hello"]


async def test_typing_that_ends_just_after_its_message_adds_no_wait(chat):
    await chat.types()
    await chat.write("hello")
    await chat.types(is_typing=False)
    assert chat.answers() == ["hello"]


async def test_a_burst_is_answered_once(rig, any_chat):
    await any_chat.types()
    await any_chat.write("one")
    await rig.advance(5 * SECOND)
    await any_chat.types(is_typing=False)
    assert not any_chat.saw_typing
    await any_chat.write("two")
    assert any_chat.answers() == ["one\ntwo"]


async def test_a_visitor_who_stops_typing_and_sends_nothing_is_answered(rig, chat):
    await chat.types()
    await chat.write("one")
    await rig.advance(5 * SECOND)
    await chat.types(is_typing=False)
    await rig.advance(LAST_WORD_WAIT)
    assert chat.answers() == ["one"]


async def test_the_wait_for_a_typist_is_bounded_from_their_first_message(rig, chat):
    await chat.types()
    await chat.write("one")
    await rig.advance(BURST_WAIT - SECOND)
    await chat.write("two")
    assert chat.answers() == []
    await rig.advance(SECOND)
    assert chat.answers() == ["one\ntwo"]


async def test_the_owners_typing_is_not_waited_for(chat):
    chat.room.typing = frozenset([ALICE])
    await chat.write("hello")
    assert chat.answers() == ["hello"]


async def test_after_an_outage_old_messages_go_to_the_digest_and_the_rest_are_answered(rig, chat):
    async with rig.down(DAY - HOUR):
        await chat.write("stale")
        await rig.advance(2 * HOUR)
        await chat.write("fresh")
    assert chat.answers() == rig.companion.questions == ["fresh"]
    assert len(rig.notices("waited too long")) == 1
    assert "“stale” (it was too old" in await rig.command("!digest")


async def test_a_loop_is_paused_and_reported_once_until_the_owner_resumes(rig, chat):
    for _ in range(60):
        await chat.write("echo")
        await rig.advance(MINUTE / 11)
        if rig.notices("looks like a loop"):
            break
    replies = len(chat.replies())
    await rig.restart(after=HOUR)
    await chat.write("echo")
    assert (len(chat.replies()), len(rig.notices("looks like a loop"))) == (replies, 1)
    assert "Paused as a loop" in await rig.command("!status")

    await rig.command("!resume bob")
    await chat.write("it's me again")
    assert chat.answers()[replies:] == ["it's me again"]
