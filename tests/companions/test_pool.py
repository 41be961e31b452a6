import asyncio
from unittest.mock import ANY, Mock

import pytest

from bridge import open_files
from bridge.companions import pool
from bridge.companions.errors import BadToken, Unavailable
from tests.companions.rig import OWNER, until


@pytest.mark.parametrize("end_gives_new_id", [False, True])
async def test_an_idle_session_is_ended_and_resumed_on_demand(
    rig, pouchy, either_format, end_gives_new_id
):
    pouchy.settings.end_gives_new_id = end_gives_new_id
    await rig.restart(idle_seconds=0.01)
    await rig.say("first")

    await until(lambda: pouchy.ended and not pouchy.streams)

    assert (await rig.ask("second")).text == "You said: second"
    assert await rig.for_owner() == []


async def test_the_longest_idle_session_makes_room(rig, pouchy):
    await rig.restart(max_sessions=2)

    for room in (1, 2, 1, 3):
        await rig.say("hi", room=room)

    await until(lambda: pouchy.ended)
    assert [pouchy.sessions[ended].surface for ended in pouchy.ended] == [
        "matrix:!room2:example.org"
    ]


async def test_an_unsettled_turn_keeps_its_place(rig, pouchy):
    await rig.restart(max_sessions=1, idle_seconds=0)
    await rig.ask("hi")
    rig.companion.settle(1, "another turn")

    with pytest.raises(Unavailable, match="busy"):
        await rig.ask("hi", room=2)
    assert pouchy.ended == []

    rig.companion.settle(1, "t1")
    assert await rig.say("hi", room=2) == "You said: hi"


async def test_a_refused_owner_keeps_no_place(rig):
    await rig.restart(max_sessions=1)

    with pytest.raises(BadToken):
        await rig.ask("hi", token="pchy_revoked")

    assert await rig.say("hi", room=2) == "You said: hi"


async def test_a_new_session_waits_for_the_closing_one(rig, pouchy):
    await rig.warm_up()
    pouchy.fail("end")
    [fault] = pouchy.faults
    release, respond = asyncio.Event(), fault.respond

    async def end_slowly(request):
        await release.wait()
        return await respond(request)

    fault.respond = end_slowly
    rig.companion.dismiss(OWNER)
    waiting = asyncio.create_task(rig.say("same room"))
    await rig.say("other room", room=2)

    assert [turn.text for turn in pouchy.ledger] == ["other room"]
    release.set()
    assert await waiting == "You said: same room"


async def test_a_new_token_gets_a_session_of_its_own(rig, pouchy):
    await rig.say("first")
    token = pouchy.issue_token()

    await rig.say("second", token=token)

    assert [turn.token for turn in pouchy.ledger] == [rig.token, token]
    assert pouchy.ended == [pouchy.ledger[0].session]


async def test_dismissal_stops_a_turn_but_leaves_it_to_be_finished(rig, pouchy, either_format):
    release = rig.hold_turns()
    asking = await rig.start_turn("hi")

    rig.companion.dismiss(OWNER)

    with pytest.raises(Unavailable, match="closed"):
        await asking
    release.set()
    assert await rig.say("hi", "t1", is_repeat=True) == "You said: hi"
    assert (len(pouchy.ledger), pouchy.ended) == (1, [])


async def test_dismissal_leaves_other_owners_and_visitors_alone(rig, pouchy):
    await rig.warm_up()

    rig.companion.dismiss("@carol:example.org")
    rig.companion.dismiss(OWNER, "@carol:example.org")

    await rig.say("hi")
    assert pouchy.requests == ["input"]


async def test_a_hanging_owner_delays_no_other(rig, pouchy):
    stuck = pouchy.issue_token()
    pouchy.hang("session", token=stuck)
    hanging = asyncio.create_task(rig.ask("hi", room=2, token=stuck))

    assert await rig.say("hi") == "You said: hi"

    await rig.stop()
    with pytest.raises(Unavailable):
        await hanging


async def test_more_streams_than_a_default_client_allows(rig, pouchy):
    await rig.restart(max_sessions=150)

    await asyncio.gather(*(rig.say("hi", room=room) for room in range(150)))

    await until(lambda: len(pouchy.streams) == 150)
    assert await rig.say("again") == "You said: again"


async def test_a_host_that_is_down_does_not_stop_the_pool(rig, pouchy):
    await rig.warm_up()
    rig.host.is_down = True
    rig.companion.dismiss(OWNER)
    with pytest.raises(Unavailable):
        await rig.ask("hi")

    rig.host.is_down = False
    assert await rig.say("hi", "t1", is_repeat=True) == "You said: hi"


async def test_a_stopped_companion_is_unavailable_and_has_ended_nothing(rig, pouchy):
    await rig.warm_up()

    await rig.stop()

    with pytest.raises(Unavailable):
        await rig.ask("hi")
    with pytest.raises(Unavailable):
        await rig.companion.check(OWNER, rig.token)
    assert pouchy.requests == []


async def test_sessions_fit_the_limit_on_open_files_and_the_log_names_it(rig, pouchy, monkeypatch):
    monkeypatch.setattr(open_files, "limit", lambda: 4)
    monkeypatch.setattr(open_files, "excess", lambda: 0)
    monkeypatch.setattr(pool, "log", log := Mock())

    for room in (1, 2, 3, 4):
        await rig.say("hi", room=room)

    await until(lambda: len(pouchy.ended) == 2)
    log.warning.assert_called_once_with("short of open files", limit=4, mend=ANY)


async def test_an_idle_session_closes_when_other_files_near_the_limit(rig, pouchy, monkeypatch):
    monkeypatch.setattr(pool, "_COUNT_FILES_SECONDS", 0.01)
    await rig.restart()
    await rig.say("hi", room=1)
    await rig.ask("not yet settled", room=2)

    monkeypatch.setattr(open_files, "limit", lambda: 6)

    await until(lambda: pouchy.ended)
    assert [pouchy.sessions[ended].surface for ended in pouchy.ended] == [
        "matrix:!room1:example.org"
    ]
