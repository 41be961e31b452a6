from unittest.mock import AsyncMock

import pytest

from bridge.core.limits import DAY, HOUR
from bridge.matrix.errors import Denied, Unreachable

QUESTION = "Which time zone"


@pytest.fixture(autouse=True)
def _no_zone_in_the_profile(rig):
    rig.accounts.bot.zone_in_profiles = ""


@pytest.mark.parametrize(
    "command",
    ["!hours 18:00-09:00", "!away until friday", "!pause until 23:00", "!digest 8am", "!timezone"],
)
async def test_a_clock_time_takes_the_profiles_zone_and_keeps_it(rig, command):
    assert QUESTION in await rig.command(command)
    rig.accounts.bot.zone_in_profiles = "Asia/Tokyo"
    assert "(Asia/Tokyo)" in await rig.command(command)
    rig.accounts.bot.zone_in_profiles = "Europe/Paris"
    assert "21:00 (Asia/Tokyo)" in await rig.command("!timezone")


@pytest.mark.parametrize("profile", ["Mars/Olympus", "CST", Denied("403"), Unreachable("502")])
async def test_a_profile_that_is_no_help_leads_to_the_question(rig, profile):
    rig.accounts.bot.time_zone_of = AsyncMock(side_effect=[profile])
    assert QUESTION in await rig.command("!hours 18:00-09:00")


async def test_hours_answer_nobody_until_their_zone_is_known(rig, chat):
    await rig.command("!hours 09:00-22:00")
    await chat.write("early")
    assert QUESTION in rig.notices()[-1]
    assert QUESTION in await rig.command("!status")
    await rig.command("!timezone utc")
    await rig.restart()
    await chat.write("later")
    assert chat.answers() == ["later"]


@pytest.mark.parametrize("command", ["!pause until 13:00", "!pause bob until today 9am"])
async def test_a_pause_whose_end_is_unknown_lasts_until_it_is_lifted(rig, chat, command):
    assert QUESTION in await rig.command(command)
    await rig.advance(2 * DAY)
    await chat.write("hello")
    assert chat.answers() == []


@pytest.mark.parametrize("command", ["!pause 2h", "!pause bob", "!away for 2h", "!hours always"])
async def test_what_has_no_clock_time_asks_for_no_zone(rig, chat, command):
    assert QUESTION not in await rig.command(command)


async def test_est_follows_new_york_into_the_summer(rig):
    await rig.command("!timezone EST")
    await rig.advance(180 * DAY + HOUR)
    assert "09:00 (America/New_York)" in await rig.command("!timezone")


@pytest.mark.parametrize("name", ["CST", "GMT", "UTC-5"])
async def test_a_name_that_could_mean_several_places_sets_nothing(rig, name):
    assert "Which" in await rig.command(f"!timezone {name}")
    assert QUESTION in await rig.command("!timezone")
