import asyncio

import pytest

from bridge.companions.errors import Unavailable
from bridge.companions.neko.places import PLACES, PLACES_PER_OWNER
from tests.companions.neko.rig import OWNER, chat_info, never
from tests.support.neko import echo
from tests.support.waiting import eventually

OTHER = "@other:example.org"


def visitor(n, owner=OWNER):
    return chat_info(n, owner=owner, visitor=f"@v{n}:example.org")


def ask_all(rig, numbers):
    return [asyncio.create_task(rig.ask(str(n), visitor(n))) for n in numbers]


def hold_turns(neko):
    """Each release of the result lets one turn end."""
    endings = asyncio.Semaphore(0)

    async def script(turn):
        await endings.acquire()
        return await echo(turn)

    neko.script = script
    return endings


async def test_a_hundred_visitors_at_once_are_each_answered_once_on_few_sockets(neko, start):
    rig = start(max_sessions=100)
    asking = (rig.ask(str(n), visitor(n, f"@o{n % 5}:example.org")) for n in range(100))
    replies = await asyncio.gather(*asking)
    assert [reply.text for reply in replies] == [f"You said: {n}" for n in range(100)]
    assert len({turn.character for turn in neko.ledger}) == len(neko.ledger) == 100
    assert neko.most_open_sockets == PLACES


async def test_the_longest_idle_socket_gives_way_and_its_character_remembers(neko, rig):
    for n in (*range(PLACES), 0, PLACES, 0):
        await rig.ask(f"I am number {n}", visitor(n))
    assert len(neko.connections) == PLACES + 1

    await rig.ask("who am I?", visitor(1))
    assert len(neko.connections) == PLACES + 2
    assert "I am number 1" in neko.ledger[-1].prompt


async def test_waiting_visitors_are_served_in_the_order_in_which_they_came(neko, rig):
    endings, asking = hold_turns(neko), ask_all(rig, range(10))
    for served in range(PLACES_PER_OWNER, 11):
        await eventually(lambda served=served: len(neko.ledger) == served)
        endings.release()
    for _ in asking:
        endings.release()
    await asyncio.gather(*asking)
    waited = [turn.text for turn in neko.ledger[PLACES_PER_OWNER:]]
    assert waited == [str(n) for n in range(PLACES_PER_OWNER, 10)]


async def test_one_owners_crowd_holds_up_no_other_owner(neko, start):
    neko.script = lambda turn: echo(turn) if turn.text == "quick" else never(turn)
    rig = start(max_sessions=100)
    crowd = ask_all(rig, range(20))
    await eventually(lambda: len(neko.ledger) == PLACES_PER_OWNER)
    assert (await rig.ask("quick", visitor(99, OTHER))).text == "You said: quick"
    assert not any(each.done() for each in crowd)
    await rig.stop()
    await asyncio.gather(*crowd, return_exceptions=True)


async def test_a_turn_that_gets_no_place_is_not_billed_and_can_be_asked_again(neko, start):
    endings, rig = hold_turns(neko), start({"queue": 0.05})
    asking = ask_all(rig, range(PLACES_PER_OWNER))
    with pytest.raises(Unavailable, match="busy") as raised:
        await asyncio.create_task(rig.ask("late", visitor(9)))
    assert not raised.value.may_be_billed

    for _ in range(PLACES_PER_OWNER + 1):
        endings.release()
    await asyncio.gather(*asking)
    assert (await rig.ask("late", visitor(9))).text == "You said: late"


async def test_failed_turns_give_their_places_back(neko, rig):
    neko.sessions_fail = True
    failures = await asyncio.gather(*ask_all(rig, range(10)), return_exceptions=True)
    assert {str(each) for each in failures} == {"session_failed"}
    neko.sessions_fail = False
    assert (await rig.ask("hello")).text == "You said: hello"


async def test_a_visitor_who_is_forgotten_while_waiting_never_reaches_the_server(neko, rig):
    endings = hold_turns(neko)
    *asking, waiting = ask_all(rig, range(PLACES_PER_OWNER + 1))
    await eventually(lambda: len(neko.ledger) == PLACES_PER_OWNER)

    assert await rig.companion.forget(OWNER, visitor(PLACES_PER_OWNER).visitor)

    with pytest.raises(Unavailable):
        await waiting
    for _ in asking:
        endings.release()
    await asyncio.gather(*asking)
    assert len(neko.ledger) == PLACES_PER_OWNER
