import asyncio
import traceback
from dataclasses import replace

import pytest
from aiohttp import web

from bridge.companions import errors
from bridge.companions.openai import Timing, completion, transport
from tests.companions.openai.rig import BOB
from tests.support.openai import MODEL, Answer, Failure, OpenAiSimulator


@pytest.mark.parametrize(
    ("outcome", "kind"),
    [
        (Failure(400, "marmalade"), errors.Rejected),
        (Failure(400, "marmalade", "content_filter"), errors.Moderated),
        (Failure(403, "marmalade was flagged by moderation"), errors.Moderated),
        (Failure(402, "marmalade"), errors.Misconfigured),
        (Failure(404, "marmalade"), errors.Misconfigured),
        (Failure(400, "Invalid model: marmalade"), errors.Misconfigured),
        (Failure(429, "marmalade"), errors.RateLimited),
        (Failure(500, "marmalade", "marmalade"), errors.Unavailable),
        (web.Response(status=502, text="<html>marmalade"), errors.Unavailable),
        (web.Response(text="<html>marmalade"), errors.Unavailable),
        (Answer(["marmalade"], finish="content_filter"), errors.Moderated),
        (Answer(["marmalade"], finish="abort"), errors.Unavailable),
        (Answer(["marmalade"], finish=None), errors.Unavailable),
        (Answer(["marmalade"], drops_connection=True), errors.Unavailable),
        (Answer(["Half", b"data: {marmalade\n\n"]), errors.Unavailable),
        (Answer(["Half", b'data: {"error": "marmalade"}\n\n']), errors.Unavailable),
        (Answer(["Half", b'data: {"error": {"code": 429}}\n\n']), errors.RateLimited),
        (Answer([" "]), errors.AgentFailed),
    ],
)
async def test_each_failure_has_its_error_and_quotes_nobody(rig, server, outcome, kind):
    server.play(outcome)
    with pytest.raises(errors.CompanionError) as caught:
        await rig.ask()
    assert caught.type is kind
    assert "marmalade" not in "".join(traceback.format_exception(caught.value))
    assert await rig.ask("again") == "You said: again"


async def test_a_rate_limit_carries_its_wait(rig, server):
    server.play(Failure(429, headers={"Retry-After": "7"}))
    with pytest.raises(errors.RateLimited) as caught:
        await rig.ask()
    assert caught.value.wait == 7


async def test_a_redirect_is_reported_and_not_followed(rig, server):
    async with OpenAiSimulator() as other:
        server.play(Failure(307, headers={"Location": f"{other.url}/chat/completions"}))
        with pytest.raises(errors.Redirected) as caught:
            await rig.ask()
    assert caught.value.target == other.url.removesuffix("/v1")
    assert other.ledger == []


async def test_a_stream_that_stalls_is_given_up(rig, server):
    rig.restart(Timing(turn=0.1))
    server.play(Answer(["Half", asyncio.Event().wait]))
    with pytest.raises(errors.Unavailable, match="timed out"):
        await rig.ask()


@pytest.mark.parametrize(
    ("module", "cap"), [(transport, "MAX_BYTES"), (completion, "MAX_CHARACTERS")]
)
async def test_an_endless_answer_is_cut_off(rig, server, monkeypatch, module, cap):
    monkeypatch.setattr(module, cap, 1000)
    server.play(Answer(["x" * 1001, asyncio.Event().wait]))
    with pytest.raises(errors.AgentFailed):
        await rig.ask()


async def test_an_owners_token_takes_the_place_of_the_operators_key(rig, server):
    await rig.ask()
    rig.restart(api_key="operators")
    await rig.ask()
    await rig.ask(seat=replace(BOB, token="owners"))
    assert [request.key for request in server.ledger] == [None, "operators", "owners"]


@pytest.mark.parametrize("lists_models", [True, False])
@pytest.mark.parametrize(
    ("token", "kind"),
    [("", errors.Misconfigured), ("wrong", errors.BadToken), ("a\r\nb", errors.BadToken)],
)
async def test_a_refused_key_is_the_fault_of_whoever_gave_it(
    rig, server, token, kind, lists_models
):
    server.keys, server.lists_models = {"right"}, lists_models
    rig.restart(api_key="stale")
    with pytest.raises(kind):
        await rig.companion.check(BOB.owner, token)
    with pytest.raises(kind):
        await rig.ask(seat=replace(BOB, token=token))


async def test_a_pouchy_token_is_refused_unsent(rig, server):
    with pytest.raises(errors.BadToken):
        await rig.companion.check(BOB.owner, f"pchy_{'a' * 40}")
    assert server.probes == []


@pytest.mark.parametrize(
    ("lists_models", "model", "probes"), [(True, MODEL, 0), (False, MODEL, 1), (True, "alias", 1)]
)
async def test_the_check_runs_the_model_only_if_it_is_not_listed(
    rig, server, lists_models, model, probes
):
    server.lists_models = lists_models
    rig.restart(model=model)
    assert not (await rig.companion.check(BOB.owner, "")).can_pair
    assert (len(server.probes), server.ledger) == (probes, [])


async def test_the_check_finds_an_unknown_model(rig, server):
    server.models = ["another"]
    with pytest.raises(errors.Misconfigured, match="check model"):
        await rig.companion.check(BOB.owner, "")
