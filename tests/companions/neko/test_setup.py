import asyncio

import pytest
from aiohttp import web

from bridge.companions.errors import Misconfigured, Unavailable
from bridge.companions.neko.api import MAX_BODY_BYTES
from tests.companions.neko.rig import OWNER, chat_info
from tests.support.waiting import eventually


async def assert_refuses_to_serve(neko, rig, mend):
    served = len(neko.ledger)
    with pytest.raises(Misconfigured, match=mend):
        await rig.companion.check(OWNER, "")
    with pytest.raises(Misconfigured, match=mend):
        await rig.ask("hello")
    assert len(neko.ledger) == served


async def test_a_check_needs_no_token_and_changes_nothing(neko, rig):
    assert not (await rig.companion.check(OWNER, "")).can_pair
    assert len(neko.characters) == 2


@pytest.mark.parametrize(("state", "mend"), [(True, "turn it off"), (None, "start its agent")])
async def test_the_agent_is_checked_before_every_turn(neko, rig, state, mend):
    await rig.ask("hello")
    neko.agent_is_on = state
    await assert_refuses_to_serve(neko, rig, mend)
    neko.agent_is_on = False
    await rig.ask("hello")


async def test_one_slow_answer_of_the_agents_server_costs_no_turn(neko, rig):
    neko.slow_flags = 1
    assert (await rig.ask("hello")).text == "You said: hello"


async def test_an_agents_server_that_stays_slow_is_neither_trusted_nor_called_stopped(neko, rig):
    neko.slow_flags = 99
    with pytest.raises(Unavailable, match="too slow") as raised:
        await rig.ask("hello")
    assert not isinstance(raised.value, Misconfigured)
    assert neko.ledger == []


async def test_an_agent_turned_on_while_the_session_starts_is_noticed(neko, rig):
    neko.may_start.clear()
    asking = asyncio.create_task(rig.ask("hello"))
    await eventually(lambda: neko.actions)
    neko.agent_is_on = True
    neko.may_start.set()
    with pytest.raises(Misconfigured):
        await asking
    assert neko.ledger == []


async def test_a_server_that_awaits_its_first_run_says_so(neko, rig):
    neko.is_set_up = False
    await assert_refuses_to_serve(neko, rig, "first-run")


async def test_plugins_count_as_the_agent(neko, rig):
    neko.agent_flags["user_plugin_enabled"] = True
    await assert_refuses_to_serve(neko, rig, "turn it off")
    assert len(neko.characters) == 2


@pytest.mark.parametrize(
    "fields", [{"住址": "12 Elm Street"}, {"Likes": ["Elm Street"]}, {"_Elm": "x"}, {"Debts": 0}]
)
async def test_a_filled_master_profile_is_refused_even_in_an_open_session(neko, rig, fields):
    await rig.ask("hello")
    blank, neko.master = neko.master, neko.master | fields
    await assert_refuses_to_serve(neko, rig, "delete all its fields but the name")
    with pytest.raises(Misconfigured) as refusal:
        await rig.ask("hello", chat_info(2, visitor="@new:example.org"))
    assert "Elm" not in str(refusal.value)
    neko.master = blank
    await rig.ask("hello")


@pytest.mark.parametrize(
    "fields",
    [
        {"Gender": "Male", "Nickname": "Human"},
        {"住址": " \u3000", "Likes": [], "Age": None},
        {"_reserved": {"ai_context": {"rename_events": [{"old_name": "Human"}]}}},
    ],
)
async def test_a_stock_emptied_or_renamed_master_profile_is_blank(neko, rig, fields):
    neko.master = {"档案名": "Visitor"} | fields
    assert (await rig.ask("hello")).text == "You said: hello"


async def test_a_master_profile_that_is_not_shown_is_not_taken_for_blank(neko, rig):
    neko.master = None
    with pytest.raises(Unavailable, match="without the profiles"):
        await rig.companion.check(OWNER, "")


async def test_an_answer_that_does_not_say_is_not_taken_for_off(neko, rig):
    neko.intercept = lambda _request: web.json_response({"success": True})
    await assert_refuses_to_serve(neko, rig, "cannot check")


@pytest.mark.parametrize(("name", "mend"), [("Nobody", "create it"), ("dailiao-x", "rename")])
async def test_the_template_must_be_a_character_of_the_operators(neko, start, name, mend):
    neko.add_character("dailiao-x", {})
    await assert_refuses_to_serve(neko, start(template=name), mend)


async def test_the_access_key_opens_both_the_routes_and_the_socket(neko, start):
    neko.access_key = "sesame"
    assert (await start(access_key="sesame").ask("hello")).text == "You said: hello"


@pytest.mark.parametrize("key", [None, "wrong", "two\nlines"])
async def test_a_refused_access_key_is_named(neko, start, key):
    neko.access_key = "sesame"
    await assert_refuses_to_serve(neko, start(access_key=key), "access_key")


@pytest.mark.parametrize(("status", "mend"), [(403, "access_key"), (307, "redirects")])
async def test_a_socket_that_is_refused_or_redirected_goes_no_further(neko, rig, status, mend):
    answer = web.Response(status=status, headers={"Location": "/ws/Private"})
    neko.intercept = lambda request: answer if request.path.startswith("/ws/dailiao") else None
    with pytest.raises(Misconfigured, match=mend):
        await rig.ask("hello")
    assert neko.connections == []


async def test_an_enormous_answer_is_not_read(neko, rig):
    neko.intercept = lambda _request: web.Response(body=bytes(MAX_BODY_BYTES + 1))
    with pytest.raises(Unavailable, match="too large"):
        await rig.companion.portrait("")
