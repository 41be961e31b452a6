import pytest

from bridge.core.limits import DAY
from bridge.core.reasons import Reason
from bridge.texts import Phrase
from tests.relay.rig import BOB, CAROL


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("!on", Reason.ANSWERED),
        ("!pause", Reason.PAUSED),
        ("!hours sat-sun", Reason.OUTSIDE_HOURS),
        ("!audience allowed", Reason.NOT_ALLOWED),
        ("!mode away", Reason.GRACE),
        ("!mode draft", Reason.DRAFT_PENDING),
    ],
)
async def test_why_gives_the_reason_for_the_last_decision(rig, chat, command, reason):
    await rig.command(command)
    await chat.write("hello")
    assert Phrase(f"why.{reason}").plain() in await rig.command("!why bob")


async def test_why_is_about_the_person_named_or_else_the_last_to_write(rig, chat):
    other = await rig.chat(CAROL)
    await chat.owner_writes("I'm here")
    await chat.write("hello")
    assert "no message" in await rig.command("!why carol")
    async with rig.turn_in_flight():
        await other.write("hello")
        assert "taken over" in await rig.command("!why bob")
        assert "working on it" in await rig.command("!why")


async def test_status_shows_the_mode_hours_link_pauses_and_use(rig, chat):
    await chat.write("hello")
    await chat.owner_writes("I'm here")
    for command in ("!mode away", "!mode draft bob", "!hours sat-sun", f"!pause {CAROL} 2h"):
        await rig.command(command)
    status = await rig.command("!status")
    for fact in (
        "Mode: away",
        f"Mode for {BOB}: draft",
        "Sat–Sun all day",
        "Not linked",
        f"{CAROL} are paused until Mon 2026-01-05 14:00",
        "until Mon 2026-01-05 12:30",
        "1 of 500",
    ):
        assert fact in status


async def test_a_digest_dates_what_is_more_than_a_day_old(rig, chat):
    await chat.write("one")
    await rig.advance(2 * DAY)
    await chat.write("two")
    digest = await rig.command("!digest 3d")
    assert "\n01-05 12:00 “one”" in digest
    assert "\n12:00 “two”" in digest
