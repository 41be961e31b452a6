import asyncio
import json
import socket
import traceback
from dataclasses import replace

import pytest
from aiohttp import web

from bridge.companions import errors
from bridge.companions.openai import Timing, Transcriber, completion, transport
from bridge.companions.openai.failures import Declined
from bridge.config.models import Transcription
from bridge.core.media import File
from bridge.http import routes
from tests.companions.openai.rig import BOB, NO_STREAM_OPTIONS
from tests.support.openai import Answer, Failure, OpenAiSimulator


@pytest.mark.parametrize(
    ("outcome", "kind"),
    [
        (Failure(400, "marmalade"), Declined),
        (Failure(400, "marmalade", "content_filter"), errors.Moderated),
        (Failure(403, "marmalade was flagged by moderation"), errors.Moderated),
        (Failure(402, "marmalade"), errors.Misconfigured),
        (Failure(404, "marmalade"), errors.Misconfigured),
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
    rig.restart(extra_body=NO_STREAM_OPTIONS)
    server.play(outcome)
    with pytest.raises(errors.CompanionError) as caught:
        await rig.ask()
    assert caught.type is kind
    assert "marmalade" not in "".join(traceback.format_exception(caught.value))
    assert await rig.ask("again") == "You said: again"


def event(data, name="message"):
    return f"event: {name}\ndata: {json.dumps(data)}\n\n".encode()


def ending(**fields):
    return event({"choices": [{"delta": {}, **fields}]})


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize(
    ("reason", "kind"),
    [
        *((each, errors.Moderated) for each in ("sensitive", "content_filter", "SAFETY")),
        *((each, errors.Unavailable) for each in ("network_error", "error", "abort")),
        *((each, errors.Unavailable) for each in ("insufficient_system_resource", "marmalade")),
    ],
)
async def test_an_ending_that_is_no_success_is_a_failure(rig, server, streams, reason, kind):
    server.streams = streams
    server.play(Answer(["She can meet you, but only if"], finish=reason))
    with pytest.raises(kind) as caught:
        await rig.ask()
    assert caught.value.may_be_billed
    assert "marmalade" not in str(caught.value)


@pytest.mark.parametrize(
    "report",
    [
        ending(finish_reason="network_error"),
        ending(finish_reason="stop", native_finish_reason="network_error"),
        ending(error={"code": 502}),
        event({"object": "error", "message": "It broke."}),
        event({"message": "It broke."}, "error"),
    ],
)
async def test_a_failure_stands_though_the_stream_then_ends_well(rig, server, report):
    server.play(Answer(["She can meet you, but only if", report]))
    with pytest.raises(errors.Unavailable):
        await rig.ask()


@pytest.mark.parametrize("reason", ["stop", "STOP", "eos", "eos_token", "end_turn", "normal"])
async def test_each_providers_word_for_success_is_known(rig, server, reason):
    server.play(Answer(["Yes", ending(finish_reason="null"), "."], finish=reason))
    assert await rig.ask() == "Yes."


CALL = Answer(calls=[("notify_owner", {"note": "Bob called"})])


@pytest.mark.parametrize(
    ("outcomes", "may_be_billed"),
    [
        ([Answer(["Half"], drops_connection=True)], True),
        ([Answer(["Half"], finish=None)], True),
        ([Answer(["Half", event({"error": {"code": 429}})])], True),
        ([Answer([{"reasoning_content": "Hm"}], drops_connection=True)], True),
        ([Answer([{"reasoning": "Hm"}], finish="error")], True),
        ([Answer(calls=CALL.calls, finish=None)], True),
        ([CALL, Failure(503)], True),
        ([Failure(504)], True),
        ([Failure(503)], False),
        ([Failure(429)], False),
        ([Answer(drops_connection=True)], False),
        ([Answer(finish="network_error")], False),
        ([Answer([event({"error": "Overloaded"})])], False),
    ],
)
async def test_a_failure_may_be_billed_once_the_model_is_at_work(
    rig, server, outcomes, may_be_billed
):
    await rig.ask()
    server.play(*outcomes)
    with pytest.raises(errors.Unavailable) as caught:
        await rig.ask()
    assert caught.value.may_be_billed is may_be_billed


async def test_a_whole_answer_that_breaks_off_may_be_billed(rig, server):
    headers = {"Content-Length": "1000", "Connection": "close"}
    half = web.Response(text='{"choices": [{"message": {"content": "Half', headers=headers)
    half.force_close()
    server.play(half)
    with pytest.raises(errors.Unavailable) as caught:
        await rig.ask()
    assert caught.value.may_be_billed


async def test_a_refused_connection_is_not_billed(rig):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        rig.restart(base_url=f"http://127.0.0.1:{not_listening.getsockname()[1]}/v1")
        with pytest.raises(errors.Unavailable) as caught:
            await rig.ask()
    assert not caught.value.may_be_billed


async def test_plain_http_to_a_public_address_is_refused_unsent(rig, server, monkeypatch):
    monkeypatch.setattr(routes, "is_global", lambda address: True)  # Loopback stands in for one.
    transcriber = Transcriber(Transcription(base_url=server.url))
    for request in (rig.ask, lambda: rig.companion.check(BOB.owner, "a-key")):
        with pytest.raises(errors.Misconfigured, match=r"^base_url leads to a public address"):
            await request()
    with pytest.raises(errors.Misconfigured, match=r"^transcription\.base_url leads to a public"):
        await transcriber.transcribe(File("note", "audio/ogg", b"a voice"))
    assert server.ledger == server.probes == server.sounds == []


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


@pytest.mark.parametrize("pieces", [[], ["Half"]])
async def test_a_stream_that_stalls_is_given_up_and_may_be_billed(rig, server, pieces):
    rig.restart(Timing(turn=0.1))
    server.play(Answer([*pieces, asyncio.Event().wait]))
    with pytest.raises(errors.Unavailable, match="timed out") as caught:
        await rig.ask()
    assert caught.value.may_be_billed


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
    await rig.ask(chat_info=replace(BOB, token="owners"))
    assert [request.key for request in server.ledger] == [None, "operators", "owners"]


@pytest.mark.parametrize(
    ("token", "kind"),
    [("", errors.Misconfigured), ("wrong", errors.BadToken), ("a\r\nb", errors.BadToken)],
)
async def test_a_refused_key_is_the_fault_of_whoever_gave_it(rig, server, token, kind):
    server.keys = {"right"}
    rig.restart(api_key="stale")
    with pytest.raises(kind):
        await rig.companion.check(BOB.owner, token)
    with pytest.raises(kind):
        await rig.ask(chat_info=replace(BOB, token=token))


async def test_a_pouchy_token_is_refused_unsent(rig, server):
    with pytest.raises(errors.BadToken):
        await rig.companion.check(BOB.owner, f"pchy_{'a' * 40}")
    assert server.probes == []


async def test_the_check_hangs_up_once_the_model_begins(rig, server):
    server.quirk = lambda _: Answer(["OK", asyncio.Event().wait])
    assert not (await rig.companion.check(BOB.owner, "")).can_pair
    assert (len(server.probes), server.ledger) == (1, [])


async def test_the_check_finds_an_unknown_model(rig, server):
    server.models = ["another"]
    with pytest.raises(errors.Misconfigured, match="check model"):
        await rig.companion.check(BOB.owner, "")
