from bridge.core.limits import DAY, HOUR
from tests.relay.rig import SECOND


async def test_the_answer_repeats_the_hours_and_says_when_they_next_apply(rig):
    answer = await rig.command("!hours mon-fri 18:00-09:00, sat-sun")
    assert "Mon–Fri from 18:00 to 09:00 the next day, Sat–Sun all day" in answer
    assert "next begin on Mon 2026-01-05 18:00 (UTC)" in answer
    answer = await rig.command("!timezone Asia/Shanghai")
    assert "apply now, until Tue 2026-01-06 09:00 (Asia/Shanghai)" in answer


async def test_only_what_is_written_within_the_hours_is_answered(rig, any_chat):
    await rig.command("!hours 18:00-09:00")
    await rig.restart(after=6 * HOUR - SECOND)
    await any_chat.write("early")
    await rig.advance(SECOND)
    await any_chat.write("evening")
    await rig.advance(15 * HOUR)
    await any_chat.write("late")
    await rig.command("!hours always")
    await any_chat.write("always")
    assert any_chat.answers() == ["evening", "always"]
    assert len(rig.notices("outside your companion's hours")) == 1


async def test_away_overrides_the_hours_and_the_grace_period_until_its_day(rig, chat):
    await rig.command("!hours 20:00-21:00")
    await rig.command("!mode away")
    assert "until Fri 2026-01-09 00:00" in await rig.command("!away until friday")
    await chat.write("monday")
    assert chat.answers() == ["monday"]
    await rig.advance(4 * DAY)
    await chat.write("friday")
    await rig.advance(DAY)
    assert chat.answers() == ["monday"]


async def test_away_can_be_ended_early(rig, chat):
    await rig.command("!hours sat-sun")
    await rig.command("!away for 3d")
    await rig.command("!away off")
    await chat.write("hello")
    assert chat.answers() == []


async def test_away_warns_if_nobody_will_be_answered(rig):
    await rig.command("!mode watch")
    assert "still answers nobody" in await rig.command("!away until friday")
