import asyncio

import pytest
from aiohttp import web

from bridge.companions.errors import Rejected, Unavailable
from bridge.companions.neko.characters import PREFIX
from tests.companions.neko.rig import chat_info

OTHER = "@other:example.org"


def ours(neko):
    return {name for name in neko.characters if name.startswith(PREFIX)}


@pytest.mark.parametrize("elsewhere", [chat_info(2, visitor=OTHER), chat_info(2, owner=OTHER)])
async def test_a_visitors_words_stay_with_their_own_character(neko, rig, elsewhere):
    await rig.ask("my pin is 4711")
    await rig.ask("what is the pin?", elsewhere)
    await rig.ask("and mine?")
    assert ["4711" in turn.prompt for turn in neko.ledger] == [True, False, True]


async def test_a_character_is_the_template_as_the_owners_assistant(neko, rig):
    await rig.ask("hello")
    [turn] = neko.ledger
    assert "curious" in turn.prompt
    assert "You are Yuki, the AI assistant of Olivia" in turn.prompt
    assert "victor" not in turn.prompt.lower()
    assert (await rig.companion.portrait("")).name == "Yuki"


async def test_a_restart_finds_the_character_again(neko, start):
    before = start()
    await before.ask("my pin is 4711")
    await before.stop()
    await start().ask("hello")
    assert "4711" in neko.ledger[-1].prompt


async def test_a_new_session_learns_the_owners_new_name(neko, start):
    before = start()
    await before.ask("hello")
    await before.stop()
    await start().ask("hello", chat_info(owner_name="Liv"))
    assert "assistant of Liv" in neko.ledger[-1].prompt


@pytest.mark.parametrize("text", ["/openclaw approve", " \n/new", "\u200b/stop", "／clear"])
async def test_a_slash_command_is_only_talk(neko, rig, text):
    await rig.ask(text)
    assert neko.commands == []
    assert neko.ledger[0].text == f'"{text}"'


async def test_a_switch_of_characters_is_not_followed(neko, rig):
    await rig.ask("hello")
    await neko.switch_to("Private")
    await rig.ask("still there?")
    assert neko.connections == [*ours(neko)]


async def test_a_character_that_vanishes_is_made_anew_and_not_swapped(neko, rig):
    def vanish(request):
        if request.path.startswith("/ws/") and not neko.connections:
            del neko.characters[ours(neko).pop()]

    neko.intercept = vanish
    with pytest.raises(Unavailable):
        await rig.ask("hello")
    await rig.ask("hello")
    assert [name.startswith(PREFIX) for name in neko.connections] == [True, True]


async def test_a_character_of_another_name_is_never_used(neko, rig):
    answer = web.json_response({"success": True, "character_name": "Private"})
    neko.intercept = lambda request: answer if request.method == "POST" else None
    with pytest.raises(Unavailable, match="not ours"):
        await rig.ask("hello")
    assert neko.connections == []


async def test_the_cap_holds_against_a_rush_and_spares_those_it_knows(neko, start):
    rig = start(max_characters=2)
    await rig.ask("hello")
    rush = [rig.ask("hello", chat_info(n, visitor=f"@v{n}:example.org")) for n in (2, 3, 4)]
    outcomes = await asyncio.gather(*rush, return_exceptions=True)
    assert sum(isinstance(outcome, Rejected) for outcome in outcomes) == 2
    assert len(ours(neko)) == 2
    await rig.ask("hello", chat_info(5))
