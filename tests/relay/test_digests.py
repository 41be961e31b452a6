from bridge.core.ids import link_to
from bridge.core.limits import DAY, HOUR
from tests.relay.rig import ALICE, BOB, CAROL, SECOND

HEADING = "Digest since"


async def test_it_shows_who_wrote_and_what_was_answered_with_the_waiting_first(rig, any_chat):
    other = await rig.chat(CAROL)
    await rig.command("!timezone Asia/Shanghai")
    await rig.command("!pause carol")
    await any_chat.write("lunch?")
    await other.write("call me")

    assert [line for line in (await rig.command("!digest")).split("\n")[1:] if line] == [
        f"Carol ({CAROL}) <{link_to(other.room.id)}> · waiting for you: 1",
        "20:00 “call me” (answers were paused)",
        f"Bob ({BOB}) <{link_to(any_chat.room.id)}>",
        "20:00 “lunch?”",
        "↳ answered: “You said: lunch?”",
    ]


async def test_what_the_owner_has_answered_is_not_waiting(rig, chat):
    await rig.command("!mode watch")
    await chat.write("lunch?")
    await chat.owner_writes("yes")
    digest = await rig.command("!digest")
    assert "you wrote" in digest
    assert "waiting" not in digest


async def test_it_covers_a_day_unless_asked_for_more(rig, chat):
    await chat.write("lunch?")
    await rig.advance(DAY + SECOND)
    assert "Nobody has written" in await rig.command("!digest")
    assert "lunch?" in await rig.command("!digest 2d")


async def test_a_call_is_missed_unless_the_owner_picks_up(rig, any_chat):
    await rig.post(any_chat.room, BOB, {}, "m.call.invite")
    assert "missed call" in await rig.command("!digest")
    await rig.post(any_chat.room, ALICE, {}, "m.call.answer")
    assert "missed call" not in await rig.command("!digest")
    assert rig.companion.questions == []


async def test_a_call_that_the_visitor_picked_up_is_not_missed(rig, chat):
    await rig.post(chat.room, ALICE, {}, "m.call.invite")
    await rig.post(chat.room, BOB, {}, "m.call.answer")
    assert "missed call" not in await rig.command("!digest")


async def test_the_daily_one_comes_at_the_owners_hour_unless_it_is_empty(rig, chat):
    await rig.command("!digest 08:00")
    await rig.command("!timezone Asia/Shanghai")
    await chat.write("lunch?")
    await rig.advance(12 * HOUR - SECOND)
    assert rig.notices(HEADING) == []
    await rig.advance(SECOND)
    assert len(rig.notices(HEADING)) == 1

    await rig.restart()
    await rig.advance(DAY)
    await chat.write("dinner?")
    await rig.advance(DAY)
    _, second = rig.notices(HEADING)
    assert "dinner?" in second
    assert "lunch?" not in second


async def test_one_digest_comes_late_after_an_outage_and_covers_it(rig, chat):
    await rig.command("!digest 08:00")
    await chat.write("before")
    async with rig.down(3 * DAY):
        await chat.write("during")
    [digest] = rig.notices(HEADING)
    assert "before" in digest
    assert "during" in digest


async def test_the_daily_one_can_be_turned_off(rig, chat):
    await rig.command("!digest 8am")
    await rig.command("!digest off")
    await chat.write("lunch?")
    await rig.advance(DAY)
    assert rig.notices(HEADING) == []
