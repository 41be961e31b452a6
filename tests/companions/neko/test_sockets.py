import asyncio

import pytest

from bridge.companions.errors import Unavailable
from tests.companions.neko.rig import OWNER, chat_info, never
from tests.support.neko import echo
from tests.support.waiting import PATIENCE, eventually


async def test_turns_share_a_socket_and_send_nothing_else(neko, rig):
    await rig.ask("one")
    await rig.ask("two")
    assert neko.actions == ["start_session", "stream_data", "ping", "stream_data"]


async def test_two_rooms_of_one_visitor_take_turns_on_one_socket(neko, rig):
    replies = await asyncio.gather(rig.ask("one", chat_info(1)), rig.ask("two", chat_info(2)))
    assert [reply.text for reply in replies] == ["You said: one", "You said: two"]
    assert len(neko.connections) == 1


async def test_one_slow_visitor_holds_up_no_other(neko, rig):
    neko.script = lambda turn: never(turn) if turn.text == "slow" else echo(turn)
    slow = asyncio.create_task(rig.ask("slow"))
    await eventually(lambda: neko.ledger)
    await rig.ask("quick", chat_info(2, visitor="@other:example.org"))
    slow.cancel()
    await asyncio.wait([slow])


async def test_a_session_that_does_not_start_gets_no_text(neko, start):
    neko.may_start.clear()
    with pytest.raises(Unavailable, match="did not start"):
        await start({"start": 0.1}).ask("hello")
    assert "stream_data" not in neko.actions


async def test_a_session_that_failed_is_started_anew(neko, rig):
    neko.sessions_fail = True
    with pytest.raises(Unavailable, match="session_failed"):
        await rig.ask("hello")
    neko.sessions_fail = False
    assert (await rig.ask("hello")).text == "You said: hello"


@pytest.mark.parametrize("notice", ["session_failed", "session_ended_by_server", "reload_page"])
async def test_a_session_that_ends_between_turns_costs_no_turn(neko, rig, notice):
    await rig.ask("one")
    await neko.end_sessions(notice)
    await eventually(lambda: not neko.open_sockets)
    assert (await rig.ask("two")).text == "You said: two"


async def test_a_socket_that_died_unnoticed_costs_no_turn(neko, rig):
    await rig.ask("one")
    await neko.drop_sockets()
    assert (await rig.ask("two")).text == "You said: two"


async def test_half_a_reply_is_no_reply(neko, rig):
    async def crash(turn):
        await turn.say("Half")
        await neko.drop_sockets()

    neko.script = crash
    with pytest.raises(Unavailable):
        await rig.ask("hello")
    neko.script = echo
    assert (await rig.ask("hello")).text == "You said: hello"


async def test_a_cancelled_turn_gives_up_its_socket(neko, rig):
    neko.script = never
    asking = asyncio.create_task(rig.ask("one"))
    await eventually(lambda: neko.ledger)
    asking.cancel()
    neko.script = echo
    assert (await rig.ask("two", chat_info(2))).text == "You said: two"
    assert len(neko.connections) == 2


@pytest.mark.parametrize("is_after_a_restart", [False, True])
async def test_the_late_ending_of_a_cut_turn_does_not_cut_the_next(neko, start, is_after_a_restart):
    async def in_two_halves(turn):
        await turn.say("One, ")
        await eventually(lambda: neko.ledger[0].has_ended)
        return "two"

    neko.script, rig = never, start({"aftermath": PATIENCE})
    neko.may_end_late.clear()
    cut = asyncio.create_task(rig.ask("first"))
    await eventually(lambda: neko.ledger)
    cut.cancel()
    await eventually(lambda: not neko.open_sockets)

    neko.script = in_two_halves
    rig = start({"aftermath": PATIENCE}) if is_after_a_restart else rig
    asking = asyncio.create_task(rig.ask("second", is_repeat=is_after_a_restart))
    await eventually(lambda: neko.ledger[0].speaker.has_session)
    neko.may_end_late.set()
    assert (await asking).text == "One, two"


async def test_it_backs_off_when_another_client_has_taken_the_character(neko, rig, start):
    await rig.ask("one")
    await start().ask("mine now")
    with pytest.raises(Unavailable, match="closed with 1000"):
        await rig.ask("two")
    assert len(neko.connections) == 2


async def test_losing_the_character_in_mid_reply_is_noticed(neko, start):
    neko.script = never
    asking = asyncio.create_task(start({"ping": 0.02}).ask("one"))
    await eventually(lambda: neko.ledger)
    neko.script = echo
    await start().ask("mine now")
    with pytest.raises(Unavailable, match="closed with 1000"):
        await asking


async def test_an_idle_socket_is_closed(neko, start):
    await start(idle_seconds=0.01).ask("hello")
    await eventually(lambda: not neko.open_sockets)


async def test_dismissing_an_owner_closes_the_socket_of_all_their_rooms(neko, rig):
    await rig.ask("one", chat_info(1))
    await rig.ask("two", chat_info(2))
    rig.companion.dismiss(OWNER)
    await eventually(lambda: not neko.open_sockets)


async def test_stopping_ends_a_turn_in_flight_and_closes_its_socket(neko, rig):
    neko.script = never
    asking = asyncio.create_task(rig.ask("hello"))
    await eventually(lambda: neko.ledger)
    await rig.stop()
    with pytest.raises(Unavailable):
        await asking
    await eventually(lambda: not neko.open_sockets)
