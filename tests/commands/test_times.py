"""The rig's clock starts at noon UTC, on Monday 5 January 2026."""

import re

import pytest

from bridge.core.limits import DAY, HOUR
from tests.relay.rig import BOB, CAROL


def choices(answer):
    return re.findall(r"^`(!.*)`$", answer, re.MULTILINE)


async def test_each_command_repeats_the_time_that_it_understood(rig, chat):
    await rig.chat(CAROL, name="小明")
    for command, answer in [
        ("!pause half an hour", "All answers are paused until Mon 2026-01-05 12:30 (UTC)"),
        ("!pause 到下周一", "All answers are paused until Mon 2026-01-12 00:00"),
        ("!pause bob for two hours", f"{BOB} are paused until Mon 2026-01-05 14:00"),
        ("!pause 3h bob", f"{BOB} are paused until Mon 2026-01-05 15:00"),
        ("!pause 小明一个半小时", f"{CAROL} are paused until Mon 2026-01-05 13:30"),
        ("!away until Jan 9", "away until Fri 2026-01-09 00:00"),
        ("!takeover 半小时", "for 30m"),
        ("!mode away ten minutes", "within 10m"),
        ("!hours weekdays 9am-5pm", "companion answers only in these hours: Mon–Fri 09:00–17:00"),
    ]:
        assert answer in await rig.command(command), command


async def test_the_answer_is_in_the_owners_language_and_zone(rig):
    await rig.command("!lang zh")
    await rig.command("!timezone 北京时间")
    assert "直到周二 2026-01-06 08:00（Asia/Shanghai）" in await rig.command("!pause 明早八点")
    assert "伙伴只在这些时段回复：周六至周日全天" in await rig.command("!hours 周末全天")


@pytest.mark.parametrize("command", ["!away until 8", "!away until 3/2", "!hours 9-5"])
@pytest.mark.parametrize("language", ["en", "zh"])
async def test_two_meanings_change_nothing_and_each_is_offered(rig, chat, command, language):
    await rig.command(f"!lang {language}")
    statuses = [await rig.command("!status")]
    offered = choices(await rig.command(command))
    assert await rig.command("!status") == statuses[0]
    for choice in offered:
        await rig.command(choice)
        statuses.append(await rig.command("!status"))
    assert len(set(statuses)) == len(statuses) == 3


async def test_a_name_that_is_also_a_time_gets_a_question(rig):
    await rig.chat("@sun:hs")
    offered = choices(await rig.command("!pause Sun"))
    assert {"!pause @sun:hs", "!pause until Sun 2026-01-11 00:00 (UTC)"} <= set(offered)
    status = await rig.command("!status")
    assert "@sun:hs are paused until you send" in status
    assert "All answers are paused until Sun" in status
    assert not choices(await rig.command("!pause until sun"))


async def test_a_visitor_cannot_take_a_length_for_their_name(rig):
    await rig.chat(name="2h")
    assert "All answers are paused" in await rig.command("!pause 2h")


async def test_what_looks_like_a_time_is_never_taken_for_a_missing_chat(rig, chat):
    status = await rig.command("!status")
    for command in (
        *("!pause 一会儿", "!pause bob until Feb 30", "!pause 30", "!pause 两三个小时"),
        *("!pause bob a few hours", "!pause until payday", "!mode away 10", "!resume at 6pm"),
        *("!pause 半小时多一点", "!pause bob until after 6pm", "!pause until 5pm tomorow"),
        *("!pause in 20 min", "!pause bob in 2h", "!pause every weekend", "!pause 3 nights"),
    ):
        assert "no chat with" not in await rig.command(command), command
    assert await rig.command("!status") == status
    assert "no chat with “nobody”" in await rig.command("!pause nobody 2h")


@pytest.mark.parametrize("command", ["!pause until 8", "!pause bob 到8点", "!stop until 8"])
async def test_a_pause_with_two_ends_holds_until_the_later_one_and_asks(rig, chat, command):
    assert len(choices(await rig.command(command))) == 2
    for text, wait in [("noon", 19 * HOUR), ("seven", 2 * HOUR), ("nine", HOUR)]:
        await chat.write(text)
        await rig.advance(wait)
    assert chat.answers() == ["nine"]


async def test_the_answer_to_the_question_replaces_what_was_held(rig, chat):
    await rig.command(choices(await rig.command("!pause until 8"))[0])
    await rig.advance(9 * HOUR)
    await chat.write("hello")
    assert chat.answers() == ["hello"]


async def test_a_pause_in_a_chat_that_cannot_be_read_holds_that_chat(rig, chat):
    await chat.owner_writes("!pause until payday")
    assert "cannot read" in rig.notices()[-1]
    await rig.advance(2 * DAY)
    await chat.write("hello")
    assert chat.answers() == []


@pytest.mark.parametrize(
    "command", ["!pause tomorrow", "!stop all day tomorrow", "!stop 明天2点到4点", "!stop 一会儿"]
)
async def test_what_may_mean_a_stop_now_is_not_put_off(rig, chat, command):
    assert "`!pause " in await rig.command(command)
    await chat.write("hello")
    assert chat.answers() == []


async def test_a_stop_that_names_a_later_start_says_how_to_get_that(rig, chat):
    later, first = re.findall("`(!.*?)`", await rig.command("!stop bob 2pm to 4pm"))
    await rig.command(first)
    assert "paused from Mon 2026-01-05 14:00" in await rig.command(later)
    await chat.write("hello")
    assert chat.answers() == ["hello"]


@pytest.mark.parametrize("who", ["", "bob"])
async def test_a_pause_can_begin_later(rig, chat, who):
    await rig.command(f"!pause {who} 2pm to 4pm")
    await rig.restart()
    for text in ("before", "during", "after"):
        await chat.write(text)
        await rig.advance(2 * HOUR)
    assert chat.answers() == ["before", "after"]


async def test_a_later_pause_does_not_end_one_that_is_under_way(rig, chat):
    await rig.command("!pause")
    assert "is under way" in await rig.command("!pause 周末全天")
    await chat.write("hello")
    assert chat.answers() == []


async def test_a_time_away_can_begin_later_and_its_digest_covers_only_that(rig, chat):
    await rig.command("!hours sat-sun")
    said = "from Wed 2026-01-07 00:00 until Thu 2026-01-08 24:00 (UTC)"
    assert said in await rig.command("!away 7 Jan to 8 Jan")
    assert said in await rig.command("!status")
    await chat.write("monday")
    await rig.advance(3 * DAY)
    await chat.write("thursday")
    assert not rig.notices("has ended")
    await rig.advance(DAY)
    await chat.write("friday")
    assert chat.answers() == ["thursday"]
    assert "2026-01-07 00:00" in rig.notices("has ended")[0]


async def test_a_time_away_that_is_cancelled_before_it_begins_has_no_digest(rig):
    await rig.command("!away this weekend")
    assert "is cancelled" in await rig.command("!away 取消")
    await rig.advance(9 * DAY)
    assert not rig.notices("has ended")


async def test_resume_says_what_changed(rig, chat):
    await rig.command("!pause 2h")
    await chat.owner_writes("I'll take this")
    answer = await rig.command("!resume")
    assert "pause of all answers is lifted. It was until Mon 2026-01-05 14:00" in answer
    assert "no longer stands back in the chat with" in answer
    assert "Resumed nothing" in await rig.command("!resume")


@pytest.mark.parametrize("text", ["9am-5pm, Monday to Friday", "9-5, weekdays"])
async def test_days_that_follow_their_hours_are_offered_with_them(rig, text):
    assert "!hours Mon–Fri 09:00–17:00" in choices(await rig.command(f"!hours {text}"))


@pytest.mark.parametrize("word", ["off.", "always.", "关"])
async def test_hours_are_lifted_by_the_words_that_end_other_things(rig, word):
    await rig.command("!hours weekends")
    assert "at all hours" in await rig.command(f"!hours {word}")


async def test_a_digest_of_24_is_not_one_at_each_midnight(rig):
    assert "You will get" not in await rig.command("!digest 24")


async def test_a_mode_with_an_end_is_not_blamed_on_the_time(rig):
    answer = await rig.command("!mode draft until friday")
    assert "cannot read" not in answer
    assert "Mode: auto" in await rig.command("!status")
