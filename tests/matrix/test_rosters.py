import asyncio
import tracemalloc

import pytest

from bridge.core.rooms import Roster
from bridge.matrix.errors import Denied, TooLarge, Unreachable
from bridge.matrix.rosters import Rosters, may_change_roster
from tests.matrix.homeserver import ALICE, BOB, BOT, Homeserver
from tests.support.waiting import eventually

ROOM = "!room"


@pytest.fixture
def server():
    server = Homeserver()
    for user, membership in ((BOT, "join"), (ALICE, "invite"), (BOB, "leave")):
        server.member(ROOM, user, membership)
    server.post(ROOM, ALICE, "m.room.encryption", {"algorithm": "m"}, state_key="")
    server.post(ROOM, ALICE, "m.room.join_rules", {"join_rule": "public"}, state_key="")
    server.post(ROOM, ALICE, "m.bridge", {"protocol": {}}, state_key="some/bridge")
    return server


@pytest.mark.parametrize("refusal", [Denied("403", 403), Unreachable("401 M_USER_LOCKED")])
async def test_a_refusal_is_not_taken_for_an_empty_room(server, refusal):
    rosters = Rosters(server)
    server.faults["state"] = refusal
    with pytest.raises(Unreachable):
        await rosters.get(ROOM)
    server.faults.clear()

    assert (await rosters.get(ROOM)).joined == {BOT}


async def test_a_room_that_we_are_not_in_is_empty(server):
    assert await Rosters(server).get("!elsewhere") == Roster()


async def test_of_a_large_state_only_what_a_roster_needs_is_read(server):
    rosters = Rosters(server)
    before = await rosters.fetch(ROOM)
    for number in range(200):
        server.post(ROOM, BOB, "org.example", {"x": "x" * 60_000}, state_key=str(number))

    assert await rosters.fetch(ROOM) == await rosters.fetch(ROOM) == before
    assert server.requests.count(f"/rooms/{ROOM}/state") == 2


async def test_too_many_members_are_not_read(server):
    for number in range(40):
        content = {"membership": "ban", "reason": "x" * 60_000}
        server.post(ROOM, BOB, "m.room.member", content, state_key=f"@{number}:far")

    with pytest.raises(TooLarge):
        await Rosters(server).get(ROOM)


def test_only_state_that_a_roster_needs_makes_it_stale(server):
    since = server.cursor
    server.post(ROOM, BOB, "org.example", {}, state_key="")
    assert not may_change_roster(server.entry(ROOM, since))
    server.member(ROOM, ALICE, "join", "invite")
    assert may_change_roster(server.entry(ROOM, since))


async def test_a_roster_that_changes_while_it_is_fetched_is_not_kept(server):
    rosters = Rosters(server)
    server.faults["state"] = released = asyncio.Event()
    fetching = asyncio.create_task(rosters.get(ROOM))
    await eventually(lambda: server.requests)
    rosters.forget(ROOM)
    released.set()
    await fetching
    assert rosters.known(ROOM) is None
    assert await rosters.get(ROOM) == rosters.known(ROOM)


def test_rooms_that_are_only_heard_of_take_no_memory(server):
    rosters = Rosters(server)
    tracemalloc.start()
    for number in range(10_000):  # As for each unwelcome invitation.
        rosters.forget(f"!{number}")
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 100_000
