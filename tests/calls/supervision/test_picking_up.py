"""Which calls are taken, and what the owner hears of the others."""

import asyncio
from datetime import timedelta

import pytest

from bridge import calls
from bridge.calls import call
from bridge.companions.errors import Unavailable
from bridge.core.calls import Ending
from bridge.core.limits import HOUR
from tests.relay.rig import ALICE, BOB, CAROL, SECOND

MISSED = "You missed a call"


async def test_calls_are_off_at_first_and_a_missed_one_is_reported_when_it_ends(rig, phone, chat):
    await rig.command("!logout")
    await rig.command("!login pchy_alices_token")
    assert "picks up no calls" in await rig.command("!calls")
    line = await phone.ring(await rig.chat(is_linked=True))
    await phone.decided()
    assert not rig.notices(MISSED)
    line.end(Ending.CALLER_LEFT)
    assert BOB in await phone.told(MISSED)
    assert not line.is_answered


async def test_it_waits_for_the_owner_first(rig, phone, chat):
    await rig.command("!calls on")
    line = await phone.ring(chat)
    rig.workers.now += 19 * SECOND
    await rig.command("!status")
    assert not line.is_answered
    rig.workers.now += SECOND
    await phone.until(lambda: phone.voices and phone.voices[0].said)
    assert "Alice's AI companion" in phone.voices[0].said[0]
    assert "transcript" in phone.voices[0].said[0]


async def test_a_stop_counts_while_the_line_is_still_connecting(rig, phone, chat):
    await rig.command("!calls on")
    line = await phone.ring(chat)
    line.is_slow = True
    rig.workers.now += 20 * SECOND
    await phone.until(lambda: line.is_connecting)
    await rig.command("!off")
    await phone.until(lambda: not line.is_connecting)
    assert not line.is_answered


@pytest.mark.parametrize("who_stops", ["owner", "caller"])
async def test_a_voice_that_is_still_getting_ready_is_dropped(rig, phone, chat, who_stops):
    phone.readiness = asyncio.Future()
    line = await phone.ring(chat)
    await phone.until(lambda: phone.is_opening)
    if who_stops == "owner":
        await rig.command("!off")
    else:
        line.end(Ending.CALLER_LEFT)
    await phone.until(phone.readiness.cancelled)
    assert not line.is_answered


@pytest.mark.parametrize("kind", ["m.call.answer", "m.room.message"])
async def test_a_call_that_the_owner_takes_is_left_alone_and_not_reported(rig, phone, chat, kind):
    await rig.command("!takeover off")
    await rig.command("!calls on")
    line = await phone.ring(chat)
    await rig.post(chat.room, ALICE, {"msgtype": "m.text", "body": "one moment"}, kind)
    rig.workers.now += 20 * SECOND
    await phone.decided()
    assert not (line.is_answered)
    assert not (rig.notices(MISSED))


@pytest.mark.parametrize(
    "rule",
    ["!off", "!pause bob", "!mode draft", "!mode watch", "!hours tue 01:00-02:00", "!calls off"],
)
async def test_what_stops_a_reply_leaves_a_call_ringing(rig, phone, chat, rule):
    await chat.write("hello")
    await rig.command(rule)
    line = await phone.ring(chat)
    await phone.decided()
    line.end(Ending.CALLER_LEFT)
    await phone.told(MISSED)
    assert not (line.is_answered)
    assert not (phone.voices)


async def test_so_does_a_visitors_stop_and_a_chat_that_is_not_linked(rig, phone, chat):
    await chat.write("!stop")
    lines = [await phone.ring(chat), await phone.ring(await rig.chat(CAROL))]
    await phone.decided()
    assert not any(line.is_answered for line in lines)


async def test_a_blocked_callers_ring_is_no_news(rig, phone, chat):
    await rig.command(f"!block {BOB}")
    line = await phone.ring(chat)
    await phone.decided()
    line.end(Ending.CALLER_LEFT)
    await phone.until(lambda: not rig.switchboard._calls)
    assert not (line.is_answered)
    assert not (rig.notices(MISSED))


async def test_a_ring_from_during_an_outage_is_reported_and_not_taken(rig, phone, chat):
    await phone.stop()
    async with rig.down(then_for=HOUR):
        await rig.post(chat.room, BOB, {}, "m.call.invite")
    phone.start()
    await phone.told(MISSED)
    assert not phone.lines[0].is_answered


async def test_past_the_most_calls_at_once_it_rings_on(rig, phone, chat):
    await phone.restart(calls={"max": 1})
    await phone.connect(chat)
    line = await phone.ring(await rig.chat(CAROL, is_linked=True))
    await phone.decided()
    line.end(Ending.CALLER_LEFT)
    assert "too many calls" in await phone.told(MISSED)
    assert not line.is_answered


async def test_with_a_voice_that_fails_it_does_not_pick_up(rig, phone, chat):
    phone.refusal = Unavailable("503")
    line = await phone.ring(chat)
    await phone.decided()
    line.end(Ending.CALLER_LEFT)
    assert "voice failed (503)" in await phone.told(MISSED)
    assert not line.is_answered


async def test_without_the_extra_it_says_what_to_install(rig, phone, chat, monkeypatch):
    for module in (calls, call):
        monkeypatch.setattr(module, "is_installed", lambda: False)
    assert "dailiao[calls]" in await rig.command("!calls on")
    line = await phone.ring(chat)
    await phone.decided()
    assert not line.is_answered


@pytest.mark.parametrize(
    ("command", "seconds"),
    [
        *(("!calls on", 20), ("!calls ON 30s", 30), ("!calls on 45", 45), ("！来电开启", 20)),
        *(("!calls on after 10 seconds", 10), ("!来电 开 十秒后", 10), ("!开启来电", 20)),
        *(("!calls off", None), ("！关闭来电", None)),
        *((each, 0) for each in ("!calls on 46s", "!calls on 1m", "!calls soon", "!calls off 5")),
    ],
)
async def test_the_command_as_people_type_it(rig, phone, command, seconds):
    await rig.command(command)
    async with rig.database.transaction() as tx:
        wait = (await tx.owners.get(ALICE)).rules.calls_wait
    assert wait == (None if seconds is None else timedelta(seconds=seconds))
