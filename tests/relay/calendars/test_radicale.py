"""A real calendar server, read by a real child process."""

import pytest

from bridge.relay.calendars import KEPT_FOR
from tests.relay.calendars.rig import cards, files_in, propose, thumb, tuesday
from tests.support.calendars import calendar, event, run_radicale

WEEKLY = ("DTSTART;TZID=America/New_York:20251202T040000", "DURATION:PT1H", "RRULE:FREQ=WEEKLY")


@pytest.fixture(scope="module")
def radicale(tmp_path_factory):
    with run_radicale(tmp_path_factory.mktemp("radicale")) as server:
        yield server


@pytest.fixture(autouse=True)
async def listed(rig, radicale):
    await rig.reconfigure(calendar={"private_hosts": [radicale.host]})
    await rig.command("!timezone Berlin")


async def test_a_meeting_is_found_booked_and_taken_in_by_the_server(rig, chat, radicale):
    await radicale.put("work/", calendar(event(*WEEKLY)))
    assert "is connected" in await rig.command(f"!calendar {radicale.address('work')}")
    await rig.command("!calendar for Bob")
    assert await tuesday(chat) == "free 00:00-10:00, busy 10:00-11:00, free 11:00-24:00"

    await propose(chat, "2026-01-06 11:00", "12:00")
    await thumb(rig, cards(rig)[0])
    await radicale.put("work/meeting.ics", files_in(chat.room)[0])
    await rig.command("!drop 1")
    await rig.advance(KEPT_FOR)

    assert await tuesday(chat) == "free 00:00-10:00, busy 10:00-12:00, free 12:00-24:00"


async def test_a_wrong_address_is_explained(rig, radicale):
    await radicale.put("home/", calendar(event(*WEEKLY)))
    address = radicale.address("home")

    assert "refused me" in await rig.command(f"!calendar {address.replace('word', 'x')}")
    assert "put a login in it" in await rig.command(f"!calendar http://{address.split('@')[1]}")
    assert "no calendar there" in await rig.command(f"!calendar {radicale.address('none')}")
