import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from nio import Api

from bridge import http
from bridge.matrix.client import Client
from bridge.matrix.errors import BadAddress, Denied, SignedOut, TooLarge, Unreachable


@pytest.fixture
async def server():
    """Answers each request with `respond`, and counts them."""

    async def handle(request):
        server.requests += 1
        return await server.respond(request)

    async with RawTestServer(handle, host="127.0.0.1") as server:
        server.requests = 0
        yield server


@pytest.fixture
async def client(server):
    async with http.session() as pool:
        client = Client(f"http://127.0.0.1:{server.port}", pool)
        client.access_token = "token"
        yield client


def answer(status, body, headers=None):
    async def respond(_request):
        text = body if isinstance(body, str) else json.dumps(body)
        return web.Response(status=status, text=text, headers=headers)

    return respond


def send(client):
    return client.call(Api.room_send, "!r:hs", "m.room.message", {"body": "hi"}, "part")


async def test_an_answer_comes_as_plain_json_whatever_is_in_it(server, client):
    body = {"next_batch": "s1", "rooms": {"join": {"!r": {"timeline": {"events": [{"type": 7}]}}}}}
    server.respond = answer(200, body)
    assert await client.call(Api.sync) == body


async def test_a_list_comes_as_a_chunk(server, client):
    server.respond = answer(200, [{"type": "m.room.create"}])
    assert await client.request("GET", "/rooms/!r/state") == {"chunk": [{"type": "m.room.create"}]}


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (403, {"errcode": "M_FORBIDDEN", "error": "canary"}, Denied),
        (413, {"errcode": "M_TOO_LARGE"}, Denied),
        (500, {"errcode": "M_UNKNOWN", "error": "canary"}, Unreachable),
        (502, "<h1>canary</h1>", Unreachable),
        (404, "<h1>A proxy's own page</h1>", Unreachable),
        (404, {"errcode": 7}, Unreachable),
        (413, "<h1>413 Request Entity Too Large</h1>", Denied),
        (403, "<h1>canary is blocked by a firewall</h1>", Denied),
        (401, {"flows": [{"stages": ["m.login.password"]}], "session": "canary"}, Denied),
        (401, {"errcode": "M_USER_LOCKED", "soft_logout": True}, Unreachable),
        (200, "<h1>A captive portal</h1>", Unreachable),
        (200, "null", Unreachable),
        pytest.param(200, "[" * 100_000, Unreachable, id="bottomless"),
    ],
)
async def test_a_failure_says_whether_to_try_again_and_quotes_nobody(
    server, client, status, body, kind
):
    server.respond = answer(status, body)
    with pytest.raises(kind, match=str(status)) as failure:
        await send(client)
    assert "canary" not in str(failure.value)
    assert server.requests == 1


@pytest.mark.parametrize(
    ("body", "headers", "wait"),
    [
        ({"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": 1500}, {"Retry-After": "9"}, 1.5),
        ({"errcode": "M_LIMIT_EXCEEDED"}, {"Retry-After": "9"}, 9),
        ("Slow down", None, None),
    ],
)
async def test_a_rate_limit_passes_its_wait_to_the_caller(server, client, body, headers, wait):
    server.respond = answer(429, body, headers)
    with pytest.raises(Unreachable) as failure:
        await send(client)
    assert (failure.value.wait, server.requests) == (wait, 1)


@pytest.mark.parametrize(
    ("extra", "keeps_device"),
    [({}, False), ({"soft_logout": False}, False), ({"soft_logout": True}, True)],
)
async def test_only_a_soft_logout_keeps_the_device(server, client, extra, keeps_device):
    server.respond = answer(401, {"errcode": "M_UNKNOWN_TOKEN"} | extra)
    with pytest.raises(SignedOut) as failure:
        await client.call(Api.sync)
    assert failure.value.keeps_device is keeps_device


async def test_a_dropped_connection_is_unreachable(server, client):
    async def drop(request):
        request.transport.abort()
        return web.Response()

    server.respond = drop
    with pytest.raises(Unreachable):
        await send(client)


@pytest.mark.parametrize("after_headers", [False, True])
@pytest.mark.parametrize(
    "call", [send, lambda client: client.call(Api.sync, timeout=0)], ids=["send", "sync"]
)
async def test_a_hung_request_times_out(server, client, monkeypatch, call, after_headers):
    async def hang(request):
        if after_headers:
            await web.StreamResponse().prepare(request)
        await asyncio.Future()

    server.respond = hang
    monkeypatch.setattr("bridge.matrix.client.REQUEST_SECONDS", 0.1)
    with pytest.raises(Unreachable, match="TimeoutError"):
        await asyncio.wait_for(call(client), 30)


@pytest.mark.parametrize(("options", "query"), [({}, ""), ({"timeout": 0}, "?timeout=0")])
async def test_the_token_is_in_a_header_and_not_in_the_address(server, client, options, query):
    async def echo(request):
        return web.json_response({request.raw_path: request.headers["Authorization"]})

    server.respond = echo
    seen = await client.call(Api.sync, **options)
    assert seen == {f"/_matrix/client/v3/sync{query}": "Bearer token"}


@pytest.mark.parametrize(
    ("status", "path", "kind", "said"),
    [
        (301, "/_matrix/client/v3/login?secret", BadAddress, "{}; put that address there"),
        (302, "/hs/_matrix/client/v3/login", BadAddress, "{}/hs; put that address there"),
        (301, "/home?secret", BadAddress, "a page at {}"),
        (302, "/maintenance", Unreachable, "a page at {}"),
    ],
)
async def test_a_redirect_is_named_and_not_followed(server, client, status, path, kind, said):
    target = f"http://127.0.0.1:{server.port}"
    server.respond = answer(status, "", {"Location": target + path})
    with pytest.raises(Unreachable) as failure:
        await client.request("GET", "/login")
    assert str(failure.value) == f"matrix.homeserver redirects to {said.format(target)}"
    assert (failure.type, server.requests) == (kind, 1)


async def test_a_file_is_followed_to_its_storage_without_the_token(server, client):
    async def store(request):
        return web.Response(text=request.headers.get("Authorization", "a file"))

    async with RawTestServer(store, host="127.0.0.1") as storage:
        server.respond = answer(307, "", {"Location": str(storage.make_url("/"))})
        assert await client.download("hs/id", limit=6) == b"a file"
        with pytest.raises(Denied, match="too large"):
            await client.download("hs/id", limit=5)


async def test_a_renewal_outlives_the_request_that_began_it(server, client):
    """Some servers spend a refresh token at once, and the gate cuts a sync short at any moment."""
    begun, answered, tokens = asyncio.Event(), asyncio.Event(), ["new"]

    async def renew(_refusal):
        token = tokens.pop() if tokens else None
        begun.set()
        await answered.wait()
        return token

    async def respond(request):
        is_new = request.headers["Authorization"] == "Bearer new"
        return await answer(*((200, {}) if is_new else (401, {"errcode": "M_UNKNOWN_TOKEN"})))(None)

    server.respond, client.renew = respond, renew
    first = asyncio.create_task(send(client))
    await begun.wait()
    first.cancel()
    await asyncio.wait([first])
    answered.set()
    assert await send(client) == {}


async def test_an_endless_answer_is_cut_off(server, client, monkeypatch):
    monkeypatch.setattr("bridge.matrix.client.MAX_BYTES", 10)
    server.respond = answer(200, {"event_id": "$too_long"})
    with pytest.raises(Unreachable, match="too large"):
        await send(client)


async def test_a_caller_can_set_a_lower_limit(server, client):
    server.respond = answer(200, {"next_batch": "s1"})
    with pytest.raises(TooLarge):
        await client.call(Api.sync, max_bytes=10)
