from datetime import UTC, datetime, timedelta

import pytest
from icalendar import Calendar

from tests.relay.calendars.rig import cards, files_in, propose, thumb, tuesday
from tests.relay.rig import BOB, CAROL
from tests.support.calendars import booking, calendar

pytestmark = pytest.mark.usefixtures("connected")
FREE, BOOKED = "free 00:00-24:00", "free 00:00-14:00, busy 14:00-15:00, free 15:00-24:00"
TIME = "Tue 2026-01-06 14:00–15:00 (Europe/Berlin)"
AT_THAT_TIME = calendar(booking("20260106T1300", "20260106T1400"))


@pytest.fixture
async def card(rig, chat):
    assert "Nothing is agreed yet" in (await propose(chat)).text
    return cards(rig)[0]


async def test_a_thumb_books_the_time_and_gives_both_the_same_file(rig, any_chat):
    await propose(any_chat)
    [card] = cards(rig)
    assert TIME in card.body
    assert await tuesday(any_chat) == FREE
    await rig.restart(timedelta(hours=20))

    assert f"Booked: {TIME}" in await thumb(rig, card)

    [file] = files_in(any_chat.room)
    assert files_in(rig.control) == [file]
    [event] = Calendar.from_ical(file).events
    assert (event.start, event.duration) == (
        datetime(2026, 1, 6, 13, tzinfo=UTC),
        timedelta(hours=1),
    )
    assert f"confirmed: {TIME}.\nTopic: Logo" in any_chat.replies()[-2].body
    assert "busy 14:00-15:00" in await tuesday(any_chat)
    assert "already" in await thumb(rig, card)
    assert len(files_in(any_chat.room)) == 1


async def test_the_same_time_gets_one_card(rig, chat, card):
    assert (await propose(chat, "2026-01-06T13:00:00Z", "15:00", "Another name")).ok
    assert cards(rig) == [card]


async def test_a_time_that_will_not_do_gets_no_card(rig, chat, connected):
    connected.body = AT_THAT_TIME
    await rig.advance(timedelta(minutes=1))
    for arguments, mend in [
        (("2026-01-06 14:59", "16:00"), "busy then"),
        (("Tuesday at 2", "3"), "YYYY-MM-DD HH:MM"),
        (("2026-03-29 02:30", "04:00"), "add the offset"),
        (("2026-01-07 14:00", "13:00"), "after the start"),
        (("2026-01-07 14:00", "2026-01-09 14:00"), "24 hours"),
        (("2026-01-05 09:00", "10:00"), "It is now Monday 2026-01-05 13:01"),
        (("2027-01-06 09:00", "10:00"), "no later than 2027-01-05"),
        (("2026-01-07 14:00", "15:00", " "), "Give a topic"),
    ]:
        result = await propose(chat, *arguments)
        assert not result.ok
        assert mend in result.text
    assert cards(rig) == []
    assert (await propose(chat, "2026-01-06 15:00", "24:00")).ok


@pytest.mark.parametrize(
    ("body", "wait", "why"),
    [
        (AT_THAT_TIME, 0, "something else at that time"),
        (b"<html>", 0, "cannot tell whether"),
        (calendar(), 26, "already begun"),
    ],
)
async def test_nothing_is_booked_unless_the_time_is_free(
    rig, chat, card, connected, body, wait, why
):
    connected.body = body
    await rig.advance(timedelta(hours=wait))

    assert why in await thumb(rig, card)
    assert files_in(chat.room) == files_in(rig.control) == []
    assert "Meeting 1" not in await rig.command("!calendar")


async def test_of_two_cards_for_one_time_only_one_is_booked(rig, chat, card):
    carol = await rig.chat(CAROL)
    await propose(carol, "2026-01-06 14:30", "15:30")
    await thumb(rig, card)

    assert "overlaps meeting 1" in await thumb(rig, cards(rig)[1])
    assert len(carol.replies()) == 1
    assert await tuesday(carol) == BOOKED


async def test_an_unsent_confirmation_is_sent_by_a_second_thumb(rig, chat, card, connected):
    await rig.command("!off")
    assert "waiting again" in await thumb(rig, card)
    connected.body = AT_THAT_TIME  # The owner has opened their file.
    await rig.command("!on")

    assert "confirmation again" in await rig.command("!send 1")
    assert len(files_in(chat.room)) == 1
    assert files_in(chat.room) == files_in(rig.control)


async def test_declining_after_an_unsent_confirmation_frees_the_time(rig, chat, card):
    await rig.command("!off")
    await thumb(rig, card)
    await rig.command("!on")

    assert "no longer counts as booked" in await thumb(rig, card, "👎")
    assert "does not suit" in chat.replies()[-1].body
    assert await tuesday(chat) == FREE


async def test_a_card_can_be_closed_though_its_visitor_cannot_be_told(rig, chat, card):
    await chat.write("!stop")
    assert "waiting again" in await thumb(rig, card, "👎")
    assert "waiting again" not in await rig.command("!drop 1")
    assert "waiting again" not in await rig.command("!drop 1")
    assert not any("does not suit" in each.body for each in chat.replies())


async def test_a_second_refusal_still_reaches_the_visitor(rig, chat, card):
    await rig.command("!off")
    await thumb(rig, card, "👎")
    await rig.command("!on")
    await rig.command("!drop 1")
    assert "does not suit" in chat.replies()[-1].body


async def test_dropping_a_confirmed_meeting_frees_its_time_and_tells_nobody(rig, chat, card):
    await thumb(rig, card)
    assert f"Meeting 1: {TIME}, with {BOB}" in await rig.command("!calendar")
    replies = chat.replies()

    assert "visitor is not told" in await rig.command("!drop 1")
    assert chat.replies() == replies
    assert await tuesday(chat) == FREE


@pytest.mark.parametrize(
    ("word", "line"), [("Yes!", "confirmed"), ("可以。", "confirmed"), ("no", "does not suit")]
)
async def test_a_plain_yes_or_no_is_a_thumb(rig, chat, card, word, line):
    await rig.reply(card, word)
    assert line in chat.replies()[1].body


async def test_other_words_become_a_draft_and_book_nothing(rig, chat, card):
    await rig.reply(card, "yes, but an hour later")

    assert rig.notices("Draft 2")
    assert "2026-01-06T14:00+01:00" in rig.companion.briefing.answers[0].question
    assert len(chat.replies()) == 1
    assert "Meeting 1" not in await rig.command("!calendar")


async def test_the_visitor_is_told_in_their_own_language(rig, chat):
    await propose(chat, text="周二下午两点可以吗？")
    assert "Booked" in await thumb(rig, cards(rig)[0])
    assert "会面已确认：周二 2026-01-06 14:00–15:00（Europe/Berlin）" in chat.replies()[1].body


async def test_a_topic_stays_text(rig, chat):
    await propose(chat, topic="<b>@room</b>; ../x\r\nEND:VEVENT\nATTENDEE:mailto:e@a.test")
    await thumb(rig, cards(rig)[0])

    [event] = Calendar.from_ical(files_in(chat.room)[0]).events
    assert event["SUMMARY"] == "<b>@room</b>; ../x END:VEVENT ATTENDEE:mailto:e@a.test"
    line, file = (each.content for each in chat.replies()[1:])
    assert ("formatted_body" in line, line["m.mentions"]) == (False, {})
    assert file["filename"] == "meeting-2026-01-06-1400.ics"


async def test_a_topic_goes_with_the_message_that_it_came_from(rig, chat):
    await propose(chat, topic="My divorce")
    await chat.delete(chat.room.timeline[0].id)
    await thumb(rig, cards(rig)[0])

    assert Calendar.from_ical(files_in(chat.room)[0]).events[0]["SUMMARY"] == "Meeting"


async def test_a_meeting_can_be_dropped_for_as_long_as_it_is_booked(rig, chat, card):
    await thumb(rig, card)
    async with rig.database.transaction() as tx:
        await tx.upkeep.prune(finished_before=tx.now + timedelta(hours=1), now=tx.now)
    assert "no longer counts as booked" in await rig.command("!drop 1")
