import pytest

from bridge.core.limits import DAY
from tests.relay.rig import ALICE, BOB, TOKEN

ZONE, HOURS, TELL = "What is your time zone?", "When should it answer?", "What may it tell"


async def first_login(rig, profile=""):
    await rig.command("!logout")
    rig.accounts.bot.zone_in_profiles = profile
    return await rig.command(f"!login {TOKEN}")


async def at_the_last_question(rig):
    await first_login(rig, "Europe/Berlin")
    assert TELL in await rig.command("always")


async def stored(rig):
    async with rig.database.transaction() as tx:
        return await tx.owners.get(ALICE), await tx.notes.of(ALICE)


@pytest.mark.parametrize(
    ("zone", "hours", "tell", "yes", "recap"),
    [
        ("I'm in Shanghai.", "Weekdays after 6pm", "I design logos.", "Yes", "`!recap on`"),
        ("北京", "工作日晚上六点以后", "我做标志设计。", "好", "`!前情提要 开`"),
    ],
)
async def test_three_answers_set_it_up_and_end_in_a_real_reply(rig, zone, hours, tell, yes, recap):
    assert ZONE in await first_login(rig)
    assert "✅" in rig.notices(ZONE)[0]
    for answer in (zone, hours, tell):
        await rig.restart()
        await rig.command(answer)
    assert (await stored(rig))[1] == []
    end = await rig.command(yes)
    owner, [note] = await stored(rig)
    assert (owner.rules.timezone, owner.first_run) == ("Asia/Shanghai", None)
    assert [(span.days, span.start) for span in owner.rules.hours] == [(set(range(5)), 18 * 60)]
    assert note.title == tell
    assert end.index(recap) < end.index("You said:")


async def test_the_companion_answers_meanwhile_and_commands_and_stops_come_first(rig):
    await first_login(rig)
    chat = await rig.chat()
    await chat.write("hello")
    assert chat.answers() == ["hello"]
    assert "are paused" in await rig.command("stop")
    assert "Answering is on" in await rig.command("!status")
    await rig.advance(3 * DAY)
    assert len(rig.notices(ZONE)) == 1
    assert HOURS in await rig.command("Tokyo")


async def test_each_question_can_be_skipped(rig):
    await first_login(rig)
    assert HOURS in await rig.command("skip")
    assert TELL in await rig.command("Skip.")
    assert "You said:" in await rig.command("skip")
    owner, notes = await stored(rig)
    assert (owner.rules.timezone, owner.rules.hours, notes) == (None, (), [])


@pytest.mark.parametrize(("answer", "told"), [("Narnia", "“skip”"), ("CST", "several places")])
async def test_an_unclear_answer_sets_nothing_and_can_be_given_again(rig, answer, told):
    await first_login(rig)
    assert told in await rig.command(answer)
    assert (await stored(rig))[0].rules.timezone is None
    assert HOURS in await rig.command("Chicago")


async def test_what_the_profile_or_a_command_has_set_is_not_asked(rig):
    assert HOURS in await first_login(rig, "Asia/Tokyo")
    assert (await stored(rig))[0].rules.timezone == "Asia/Tokyo"
    await first_login(rig)
    assert TELL not in await rig.command("!hours always")
    assert TELL in await rig.command("!timezone Berlin")
    before = len(rig.notices())
    assert "`!try" in await rig.command("!note I design logos")
    assert len(rig.notices()) == before + 1


async def test_hours_after_a_skipped_zone_ask_for_it_again(rig):
    await first_login(rig)
    await rig.command("skip")
    assert "Which time zone" in await rig.command("weekends")
    assert TELL in await rig.command("Berlin")


@pytest.mark.parametrize(
    "text", ["thanks!", "好的", "stop", "I'm on holiday until Monday", "what is this for?"]
)
async def test_talk_that_is_meant_for_the_bot_is_not_offered_as_a_note(rig, text):
    await at_the_last_question(rig)
    await rig.command(text)
    await rig.command("yes")
    assert (await stored(rig))[1] == []


async def test_a_sentence_days_later_is_no_note(rig):
    await at_the_last_question(rig)
    await rig.advance(2 * DAY)
    assert "Hello again" in await rig.command("my door code is 1234")


async def test_an_answer_for_one_person_is_kept_for_them_alone(rig):
    await at_the_last_question(rig)
    assert "Anyone" not in await rig.command(f"for {BOB}: the key is under the mat")
    await rig.command("yes")
    async with rig.database.transaction() as tx:
        owner = await tx.owners.get(ALICE)
        assert len(await tx.notes.heard_by(BOB, owner)) == 1
        assert await tx.notes.heard_by("@eve:hs", owner) == []


async def test_an_earlier_owner_is_asked_only_after_start(rig):
    assert HOURS not in await rig.command(f"!login {TOKEN}")
    assert "Hello again" in await rig.command("weekends")
    assert HOURS in await rig.command("!start")
    assert TELL in await rig.command("draft")
    assert "Mode: draft" in await rig.command("!status")


@pytest.mark.parametrize(("profile", "zone"), [("", "Asia/Tokyo"), ("Europe/Berlin",) * 2])
async def test_a_new_owner_begins_with_the_operators_mode_and_zone(rig, profile, zone):
    await rig.reconfigure(new_owners={"mode": " Draft ", "timezone": "tokyo"})
    answer = await first_login(rig, profile)
    assert ("Mode: draft" in answer, zone in answer, ZONE in answer) == (True, True, False)
    chat = await rig.chat()
    await chat.write("hello")
    assert (chat.answers(), len(rig.notices("You said: hello"))) == ([], 1)


async def test_the_operators_defaults_change_nothing_for_an_owner_who_logs_in_again(rig):
    await rig.reconfigure(new_owners={"mode": "watch", "timezone": "Asia/Tokyo"})
    await rig.command(f"!login {TOKEN}")
    rules = (await stored(rig))[0].rules
    assert (rules.mode, rules.timezone) == ("auto", None)
