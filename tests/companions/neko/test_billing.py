"""Which failures count as billed: those after which the model would work a second time."""

import asyncio

import pytest
from aiohttp import web

from bridge.companions.errors import Unavailable
from bridge.companions.protocol import Question
from tests.companions.neko.rig import OWNER, chat_info, never
from tests.support.waiting import eventually

PROVIDERS_ERRORS = [
    *("LLM_UPSTREAM_ERROR", "LLM_CONNECTION_EXHAUSTED", "TEXT_GEN_ERROR"),
    *("API_ARREARS", "API_KEY_REJECTED"),
]


async def may_be_billed(rig):
    with pytest.raises(Unavailable) as failure:
        await rig.companion.ask(chat_info(), Question("turn", "hello"))
    return failure.value.may_be_billed


@pytest.mark.parametrize(
    "break_off",
    [lambda neko: neko.drop_sockets(), lambda neko: neko.end_sessions()],
)
async def test_a_turn_that_breaks_off_counts_and_a_refused_repeat_does_not(neko, rig, break_off):
    neko.script = never
    asking = asyncio.create_task(may_be_billed(rig))
    await eventually(lambda: neko.ledger)
    await break_off(neko)
    assert await asking

    neko.sessions_fail = True
    assert not await may_be_billed(rig)


async def test_running_out_of_time_counts_only_once_the_text_is_sent(neko, start):
    neko.script = never
    neko.may_start.clear()
    assert not await may_be_billed(start({"turn": 0.2}))

    neko.may_start.set()
    rig = start()
    asking = asyncio.create_task(may_be_billed(rig))
    await eventually(lambda: neko.ledger)
    rig.companion.dismiss(OWNER)  # Which moves the deadline to now.
    assert await asking


async def test_a_refused_socket_does_not_count(neko, rig):
    neko.intercept = lambda request: web.Response(status=503) if "/ws/" in request.path else None
    assert not await may_be_billed(rig)


@pytest.mark.parametrize("code", PROVIDERS_ERRORS)
@pytest.mark.parametrize("text", ["", "Half"])
async def test_an_error_of_the_provider_counts_only_after_some_text(neko, rig, code, text):
    async def fail(turn):
        await turn.say(text)
        await turn.retry()
        await turn.fail(code)

    neko.script = fail
    assert await may_be_billed(rig) == bool(text)


async def test_a_model_that_ran_and_said_nothing_counts(neko, rig):
    neko.script = lambda turn: turn.fail("LLM_NO_RESPONSE")
    assert await may_be_billed(rig)
