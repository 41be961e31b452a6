import asyncio
from dataclasses import replace
from datetime import timedelta

import pytest

from bridge.core.rules import Rules
from bridge.relay.calendars import KEPT_FOR
from bridge.relay.tools.definition import LONGEST_RESULT
from tests.relay.calendars.rig import free_times, tuesday
from tests.relay.rig import ALICE, CAROL
from tests.support.calendars import booking, calendar, event, serve_feed
from tests.support.waiting import eventually


@pytest.fixture
def show(rig, connected):
    async def show(*events):
        connected.body = calendar(*events)
        await rig.advance(KEPT_FOR)

    return show


async def test_each_day_is_given_in_the_owners_zone_from_now_on(rig, chat, show):
    await show(booking("20260105T0800", "20260105T1300"), booking("20260106T2200", "20260107T0100"))

    result = await free_times(chat, "2026-01-01", "2026-01-08")

    heading, *days = result.text.splitlines()
    assert "Europe/Berlin" in heading
    assert days == [
        "Monday 2026-01-05: busy 13:02-14:00, free 14:00-24:00",
        "Tuesday 2026-01-06: free 00:00-23:00, busy 23:00-24:00",
        "Wednesday 2026-01-07: busy 00:00-02:00, free 02:00-24:00",
        "Thursday 2026-01-08: free 00:00-24:00",
    ]
    assert "Dentist" not in await rig.stored()


async def test_a_repeated_hour_is_told_apart_by_its_offset(chat, show):
    await show(booking("20261025T0030", "20261025T0115"))
    assert "busy 02:30+0200-02:15+0100" in (await free_times(chat, "2026-10-25")).text


async def test_a_result_says_what_it_leaves_out(chat, show):
    assert "from 2026-01-20 on are not" in (await free_times(chat, last="2026-03-01")).text
    assert (
        "after 2027-01-05 are unknown" in (await free_times(chat, "2027-01-04", "9999-12-31")).text
    )

    def hourly(minute):
        start = f"DTSTART:20260106T00{minute:02}00"
        return event(start, "DURATION:PT5M", "RRULE:FREQ=HOURLY;COUNT=99", uid=minute)

    await show(hourly(0))
    text = (await free_times(chat, last="2026-01-09")).text
    assert len(text) <= LONGEST_RESULT
    assert text.endswith("-24:00\nThe days from 2026-01-07 on are not shown. Call again for those.")

    await show(*map(hourly, range(0, 60, 10)))
    text = (await free_times(chat, last="2026-01-09")).text
    assert len(text) <= LONGEST_RESULT
    assert "too crowded to show: treat it as busy\nThe days from 2026-01-07" in text


async def test_bad_arguments_are_told_how_to_ask(chat, connected):
    for days in [("tomorrow",), ("2025-01-06",), ("2026-01-08", "2026-01-07"), ("2028-01-01",)]:
        result = await free_times(chat, *days)
        assert not result.ok
        assert "YYYY-MM-DD, in that order. Today is Monday 2026-01-05" in result.text


async def test_an_unknown_zone_is_asked_for_and_utc_is_named(rig, chat):
    rig.accounts.bot.zone_in_profiles = ""
    async with rig.database.transaction() as tx:
        await tx.owners.save_rules(ALICE, Rules())
    async with serve_feed() as feed:
        await rig.reconfigure(calendar={"private_hosts": [feed.host]})
        assert "Which time zone" in await rig.command(f"!calendar {feed.address}")
        await rig.command("!calendar for everyone")
        assert "in UTC, which may not be" in (await free_times(chat)).text


async def test_a_calendar_is_fetched_once_a_minute(rig, chat, connected):
    connected.body = calendar(booking("20260106T0900", "20260106T1000"))
    assert await tuesday(chat) == "free 00:00-24:00"
    assert len(connected.requests) == 1

    await rig.advance(KEPT_FOR)
    assert "busy 10:00-11:00" in await tuesday(chat)


async def test_an_unreadable_calendar_is_unknown_and_reported_once_a_day(rig, chat, connected):
    connected.body = b"<html>Sign in"
    for wait, told in [(KEPT_FOR, 1), (timedelta(), 1), (KEPT_FOR, 1), (timedelta(days=1), 2)]:
        await rig.advance(wait)
        result = await free_times(chat)
        assert not result.ok
        assert "do not guess" in result.text
        assert len(rig.notices("cannot read your calendar")) == told
    assert len(connected.requests) == 4


async def test_a_slow_calendar_is_fetched_once_and_stalls_no_other(rig, connected):
    async with serve_feed() as slow, asyncio.TaskGroup() as tasks:
        await rig.reconfigure(calendar={"private_hosts": [connected.host, slow.host]})
        async with rig.database.transaction() as tx:
            alice = await tx.owners.get(ALICE)
        slow.hold, read = asyncio.Event(), rig.knowledge.calendars.read
        carol = replace(alice, id=CAROL, calendar=slow.address)
        waiting = [tasks.create_task(read(carol)) for _ in range(5)]
        await eventually(lambda: slow.requests)

        assert await read(alice) == []
        assert not any(each.done() for each in waiting)
        slow.hold.set()
    assert len(slow.requests) == 1
