import asyncio

import pytest
from aiohttp import web

from bridge.companions.errors import Misconfigured, Unavailable
from bridge.companions.neko import characters as characters_module
from bridge.companions.neko.last_use import RECORD
from tests.companions.neko.rig import OWNER, VISITOR, chat_info, never
from tests.support.neko import echo
from tests.support.waiting import eventually

OTHER = "@other:example.org"
HISTORIES = "/api/memory/recent_files"


@pytest.fixture(autouse=True)
def endings_differ(monkeypatch):
    """Left to chance, one new character in 1,296 gets the name of the last."""
    endings = (f"{n:02}" for n in range(100))
    monkeypatch.setattr(characters_module, "_random_ending", lambda: next(endings))


def visitors_names(neko):
    return {*neko.characters, *neko.disk} - {"Private", neko.template, RECORD}


async def forget_before_the_server_has_saved(neko, rig):
    await rig.ask("my pin is 4711")
    neko.may_save.clear()
    assert await rig.companion.forget(OWNER, VISITOR)
    neko.may_save.set()
    await eventually(lambda: neko.disk)


async def test_forgetting_a_visitor_erases_their_memory_alone(neko, rig):
    await rig.ask("my pin is 4711")
    await rig.ask("hello", chat_info(2, visitor=OTHER))
    assert await rig.companion.forget(OWNER, VISITOR)
    assert visitors_names(neko) == {neko.ledger[1].character}
    await rig.ask("what is my pin?")
    assert "4711" not in neko.ledger[-1].prompt


async def test_forgetting_an_owner_needs_no_state_and_spares_all_else(neko, rig, start):
    for where in (chat_info(), chat_info(2, visitor=OTHER), chat_info(3, owner=OTHER)):
        await rig.ask("hello", where)
    await rig.stop()
    assert await start().companion.forget(OWNER, None)
    assert set(neko.characters) == {"Private", neko.template, neko.ledger[2].character}


async def test_forgetting_ends_a_turn_in_flight(neko, rig):
    neko.script = never
    asking = asyncio.create_task(rig.ask("hello"))
    await eventually(lambda: neko.ledger)
    await rig.companion.forget(OWNER, VISITOR)
    with pytest.raises(Unavailable):
        await asking
    assert visitors_names(neko) == set()

    neko.script = echo
    await rig.ask("hello")


async def test_a_deletion_that_the_server_undoes_is_repeated(neko, rig):
    await rig.ask("my pin is 4711")
    neko.failing_deletions = 2
    assert await rig.companion.forget(OWNER, VISITOR)
    assert visitors_names(neko) == set()


async def test_a_history_saved_just_after_the_deletion_is_erased_too(neko, rig):
    def save_once_deleted(_request):
        if neko.ledger[0].character not in neko.characters:
            neko.may_save.set()

    await rig.ask("my pin is 4711")
    neko.may_save.clear()
    neko.intercept = save_once_deleted
    assert await rig.companion.forget(OWNER, VISITOR)
    assert neko.may_save.is_set()
    assert visitors_names(neko) == set()


async def test_a_history_saved_after_the_check_reaches_no_prompt(neko, rig):
    await forget_before_the_server_has_saved(neko, rig)
    await rig.ask("what is my pin?")
    assert "4711" not in neko.ledger[-1].prompt


async def test_such_a_history_is_swept_away_even_after_a_restart_and_an_outage(neko, rig, start):
    await forget_before_the_server_has_saved(neko, rig)
    await rig.ask("hello again")
    await rig.stop()
    neko.disk["One of the operator's"] = ["hello"]
    neko.failing_deletions = 1

    sweeper = start({"sweep": 0.01})

    spared = {neko.ledger[1].character, "One of the operator's"}
    await eventually(lambda: visitors_names(neko) == spared)
    await sweeper.ask("what did I say?")
    assert "hello again" in neko.ledger[-1].prompt


async def test_a_character_that_was_made_to_be_deleted_is_never_talked_to(neko, rig):
    await forget_before_the_server_has_saved(neko, rig)
    neko.failing_deletions = 99
    with pytest.raises(Unavailable, match="still has the memory"):
        await rig.companion.forget(OWNER, VISITOR)
    assert neko.ledger[0].character in neko.characters

    await rig.ask("what is my pin?")
    assert "4711" not in neko.ledger[-1].prompt


async def test_a_deletion_that_cannot_be_checked_is_made_but_not_called_done(neko, rig):
    await rig.ask("hello")
    neko.intercept = lambda request: web.json_response({}) if request.path == HISTORIES else None
    with pytest.raises(Unavailable, match="memories"):
        await rig.companion.forget(OWNER, VISITOR)
    assert neko.ledger[0].character not in neko.characters


async def test_the_current_character_cannot_be_deleted_and_is_not_called_forgotten(neko, rig):
    await rig.ask("hello")
    await neko.switch_to(neko.ledger[0].character)
    with pytest.raises(Misconfigured, match="switch it"):
        await rig.companion.forget(OWNER, VISITOR)
