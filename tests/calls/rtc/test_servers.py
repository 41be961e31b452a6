"""The guard on the addresses that a caller chooses."""

import asyncio
import ssl
from contextlib import asynccontextmanager

import aiohttp
import pytest
import trustme
from aiohttp import web
from livekit.protocol import rtc

from bridge.calls.lines import rtc_servers
from bridge.calls.lines.rtc_servers import MOST_BYTES, Access, Tunnel, ask_for_access
from bridge.calls.protocol import CallEnded
from bridge.http import clients

LISTED = ["127.0.0.1/32"]
REQUEST = {"openid_token": {"access_token": "secret"}}
PONG = rtc.SignalResponse(pong=1).SerializeToString()
LARGE = rtc.SignalResponse(refresh_token="x" * (MOST_BYTES // 2)).SerializeToString()


@asynccontextmanager
async def tunnel_to(address, networks=LISTED):
    tunnel = Tunnel(address, networks)
    async with tunnel.opened(), aiohttp.ClientSession() as pool:
        yield tunnel, pool


async def token_failure(address, networks=LISTED):
    with pytest.raises(CallEnded) as failure:
        await ask_for_access(address, REQUEST, networks)
    return str(failure.value)


async def tunnel_failure(address, networks=LISTED):
    async with tunnel_to(address, networks) as (tunnel, pool):
        with pytest.raises(aiohttp.WSServerHandshakeError):
            await pool.ws_connect(f"{tunnel.url}/rtc")
    return str(tunnel.failure)


either_step = pytest.mark.parametrize("failure_at", [token_failure, tunnel_failure])


def answering(**response):
    async def answer(_):
        return web.Response(**response)

    return answer


@pytest.mark.parametrize("path", ["/jwt", "/jwt/", "/jwt?x=1#y "])
async def test_a_listed_service_gives_a_token(service, path):
    access = await ask_for_access(service.url + path, REQUEST, LISTED)
    assert access == Access(f"ws://127.0.0.1:{service.port}", str(service.port))
    assert (service.requests[0].path_qs, service.bodies) == ("/jwt/sfu/get", [REQUEST])


async def test_a_listed_name_keeps_its_host_header_and_its_certificate(serve, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(tls)
    authority.configure_trust(trusting := ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    monkeypatch.setattr(clients, "_system_cas", lambda: trusting)
    service = await serve(tls)
    await ask_for_access(f"https://localhost:{service.port}", REQUEST, LISTED)
    async with tunnel_to(f"wss://localhost:{service.port}") as (tunnel, pool):
        await (await pool.ws_connect(f"{tunnel.url}/rtc")).close()
    assert [each.host for each in service.requests] == [f"localhost:{service.port}"] * 2
    assert "Certificate" in await token_failure(f"https://127.0.0.1:{service.port}")


@either_step
@pytest.mark.parametrize("networks", [[], ["127.0.0.2/32"]])
@pytest.mark.parametrize("start", ["http://127.0.0.1", "https://127.0.0.1", "wss://localhost"])
async def test_a_private_address_that_is_not_listed_gets_nothing(
    service, failure_at, networks, start
):
    assert "calls.private_networks" in await failure_at(f"{start}:{service.port}", networks)
    assert service.requests == []


@either_step
@pytest.mark.parametrize(
    "form", ["", "{}", "ftp://{}", "http://me:pw@{}", "http://{}99", "http://["]
)
async def test_a_malformed_address_is_named_as_that(service, failure_at, form):
    assert "malformed" in await failure_at(form.format(f"127.0.0.1:{service.port}"))
    assert service.requests == []


@either_step
async def test_no_redirect_is_followed(serve, failure_at):
    first, second = await serve(), await serve()
    first.answer = answering(status=307, headers={"Location": second.url})
    assert (await failure_at(first.url)).endswith("redirects")
    assert second.requests == []


@either_step
async def test_a_server_that_hangs_is_given_up(service, failure_at, monkeypatch):
    monkeypatch.setattr(rtc_servers, "SECONDS", 0.05)
    service.answer = lambda _: asyncio.Future()
    assert "Timeout" in await failure_at(service.url)


@either_step
async def test_a_refusal_is_told_by_its_status_alone(service, failure_at):
    service.answer = answering(status=401, text="secret")
    assert (await failure_at(service.url)).endswith("answers 401")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("<html>", "no usable token"),
        ('{"url": "wss://a", "jwt": "a\\r\\nb"}', "no usable token"),
        (" " * (MOST_BYTES + 1), "far too much"),
    ],
    ids=["no JSON", "no header", "too long"],
)
async def test_an_answer_that_is_no_token_is_refused(service, body, cause):
    service.answer = answering(text=body)
    assert cause in await token_failure(service.url)


async def test_the_tunnel_passes_signalling_on_for_whoever_knows_its_address(service):
    async with tunnel_to(f"ws://127.0.0.1:{service.port}/sfu") as (tunnel, pool):
        with pytest.raises(aiohttp.WSServerHandshakeError):
            await pool.ws_connect(f"{tunnel.url}x/rtc")
        bearer = {"Authorization": "Bearer jwt"}
        async with pool.ws_connect(f"{tunnel.url}/rtc?protocol=16", headers=bearer) as socket:
            await socket.send_bytes(PONG)
            assert await socket.receive_bytes() == PONG
    (request,) = service.requests
    assert request.path_qs == "/sfu/rtc?protocol=16"
    assert request.headers["Authorization"] == "Bearer jwt"


@pytest.mark.parametrize(
    ("messages", "cause"),
    [([bytes(MOST_BYTES + 1)], "cannot be read"), ([LARGE] * 100, "too much")],
    ids=["one large", "many"],
)
async def test_the_tunnel_closes_on_a_server_that_sends_too_much(service, messages, cause):
    service.messages = messages
    async with tunnel_to(service.url) as (tunnel, pool):
        passed = [each async for each in await pool.ws_connect(f"{tunnel.url}/rtc")]
    assert len(passed) < len(messages)
    assert cause in str(tunnel.failure)


async def test_the_tunnel_filters_what_the_server_says_and_closes_on_what_is_no_message(service):
    join = rtc.SignalResponse(join={"alternative_url": service.url, "ping_interval": 5})
    trickle = rtc.SignalResponse(trickle={"candidateInit": "no JSON"})
    service.messages = [join.SerializeToString(), trickle.SerializeToString(), b"\xff", PONG]
    async with tunnel_to(service.url) as (tunnel, pool):
        passed = [each.data async for each in await pool.ws_connect(f"{tunnel.url}/rtc")]
    assert passed == [rtc.SignalResponse(join={"ping_interval": 5}).SerializeToString()]
    assert "cannot be read" in str(tunnel.failure)
