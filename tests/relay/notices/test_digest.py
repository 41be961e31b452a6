from unittest.mock import AsyncMock

import pytest

from bridge.core.ids import link_to
from bridge.core.limits import DAY, HOUR
from bridge.relay.notices import digest as digests
from tests.relay.rig import ALICE, BOB, CAROL, SECOND

HEADING = "Digest since"


async def test_it_shows_who_wrote_and_what_was_answered_with_the_waiting_first(rig, any_chat):
    other = await rig.chat(CAROL)
    await rig.command("!timezone Asia/Shanghai")
    await rig.command("!pause carol")
    await any_chat.write("lunch?")
    await other.write("call me")

    assert [line for line in (await rig.command("!digest")).split("\n")[1:] if line] == [
        "Left to you",
        f"Carol ({CAROL}) <{link_to(other.room.id)}> · waiting for you: 1",
        "20:00 “call me” (answers were paused)",
        "Handled",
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


async def days_pass(rig, days):
    """With the default retention."""
    await rig.advance(days * DAY)
    async with rig.database.transaction() as tx:
        await tx.upkeep.prune(rig.clock() - 7 * DAY, rig.clock())


@pytest.mark.parametrize("command", ["!digest 14d", "!digest"])
async def test_a_question_outlasts_its_text_until_it_has_been_shown(rig, any_chat, command):
    await rig.command("!pause")
    await any_chat.write("canary?")
    await days_pass(rig, 9)
    assert "canary" not in await rig.stored()

    assert (await rig.command(command)).splitlines()[-2:] == [
        f"Bob ({BOB}) <{link_to(any_chat.room.id)}> · waiting for you: 1",
        "01-05 12:00 a message whose text I no longer keep (answers were paused)",
    ]
    await days_pass(rig, 0)
    assert "Nobody has written" in await rig.command("!digest 14d")


@pytest.mark.parametrize(("days", "is_kept"), [(89, True), (91, False)])
async def test_who_wrote_is_kept_for_ninety_days_at_most(rig, chat, days, is_kept):
    await chat.write("lunch?")
    await days_pass(rig, 8)
    await days_pass(rig, days - 8)
    assert (BOB in await rig.command("!digest 100d")) is is_kept


async def test_nothing_is_kept_of_what_the_owner_has_dealt_with(rig, chat):
    await rig.command(f"!block {CAROL}")
    await (await rig.chat(CAROL)).write("buy now")
    await chat.write("lunch?")
    await chat.owner_writes("yes")
    await days_pass(rig, 8)
    assert "Nobody has written" in await rig.command("!digest 14d")


async def test_a_digest_that_never_arrived_has_shown_nothing(rig, chat):
    await rig.command("!pause")
    await chat.write("lunch?")
    await rig.advance(2 * DAY)
    can_be_read = rig.accounts.bot.can_be_read_by = AsyncMock(return_value=False)
    await rig.command("!digest 3d")
    for days in (6, 2, 0):
        rig.workers.now += days * DAY
        await days_pass(rig, 0)
    can_be_read.return_value = True
    assert "waiting for you: 1" in await rig.command("!digest")


async def test_one_comes_when_away_ends_and_covers_all_of_it(rig, chat):
    await chat.write("before")
    await rig.command("!away for 1d")
    await chat.write("lunch?")
    await rig.command("!away for 3d")
    await rig.restart(after=3 * DAY - SECOND)
    assert rig.notices(HEADING) == []
    await rig.advance(SECOND)
    await rig.restart()
    [digest] = rig.notices(HEADING)
    assert "lunch?" in digest
    assert "before" not in digest


async def test_one_comes_when_away_is_ended_early(rig, chat):
    await rig.command("!away for 3d")
    await chat.write("lunch?")
    assert "lunch?" in await rig.command("!away off")
    await rig.command("!away off")
    await rig.advance(4 * DAY)
    assert len(rig.notices("time away has ended")) == 1


async def test_a_flood_is_counted_and_hides_no_other_chat(rig, chat):
    flooder = await rig.chat(CAROL)
    await rig.command("!pause")
    await chat.write("lunch?")
    await rig.post(flooder.room, CAROL, {}, "m.call.invite")
    async with rig.down():
        for _ in range(5000):
            await flooder.write("spam")
    digest = await rig.command("!digest")
    for fact in ("lunch?", "waiting for you: 5001", "and 4991 earlier", "missed call"):
        assert fact in digest


async def test_chats_beyond_the_limits_are_named_or_come_next(rig, monkeypatch):
    monkeypatch.setattr(digests, "MOST_CHATS_IN_FULL", 1)
    monkeypatch.setattr(digests, "MOST_CHATS", 2)
    await rig.command("!pause")
    for name in ("ann", "ben", "cy"):
        await (await rig.chat(f"@{name}:hs")).write(f"it is {name}")
    *_, quoted, _, _, named, cut = (await rig.command("!digest")).splitlines()
    assert "it is cy" in quoted
    assert named.startswith("Ben (@ben:hs)")
    assert "1 more chats" in cut
    assert "it is ann" in await rig.command("!digest")
