import asyncio
import gzip
import traceback
from ipaddress import ip_address

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from bridge import http
from bridge.http import DownloadFailed, routes
from bridge.http.routes import is_public

CAP = 1000


async def answer(request):
    match request.path:
        case "/redirect":
            headers = {"Location": request.query.get("to", "/redirect"), "Set-Cookie": "a=b"}
            return web.Response(status=302, headers=headers)
        case "/bytes":
            return web.Response(body=bytes(int(request.query["n"])))
        case "/bomb":
            body = gzip.compress(bytes(CAP * 100))
            assert len(body) < CAP
            return web.Response(body=body, headers={"Content-Encoding": "gzip"})
        case "/short":
            response = web.StreamResponse(headers={"Content-Length": "10"})
            await response.prepare(request)
            await response.write(b"half")
            request.transport.close()
            return response
        case "/hang":
            await asyncio.Future()
        case "/missing":
            return web.Response(status=404)
    return web.Response(text="hello")


@pytest.fixture
def requests():
    return []


@pytest.fixture
async def home(requests):
    async def record(request):
        requests.append(request)
        return await answer(request)

    async with RawTestServer(record, host="127.0.0.1") as server:
        yield f"http://server.test:{server.port}"


@pytest.fixture
def fetch(home):
    def fetch(link, seconds=30):
        return http.download(link, base_url=home, seconds=seconds, limit=CAP)

    return fetch


@pytest.fixture
async def stranger():
    """A port that counts its connections, and hangs up on each."""

    def hang_up(_, writer):
        server.connections += 1
        writer.close()

    async with await asyncio.start_server(hang_up, "127.0.0.1", 0) as server:
        server.connections, server.port = 0, server.sockets[0].getsockname()[1]
        yield server


@pytest.mark.parametrize("link", ["{}/file", "/file", "/文 件", "/redirect?to=/file"])
async def test_the_backends_own_origin_is_fetched(fetch, home, link):
    response = await fetch(link.format(home))
    assert (response.content_type, response.body) == ("text/plain", b"hello")


async def test_a_signed_link_keeps_its_spelling(fetch, requests):
    await fetch("/a%2Fb%7E?key=x%2Fy%3A")

    assert requests[0].raw_path == "/a%2Fb%7E?key=x%2Fy%3A"


async def test_no_cookie_or_credential_is_sent(fetch, requests):
    await fetch("/redirect?to=/file")
    await fetch("/file")

    assert len(requests) == 3
    assert not any({"Cookie", "Authorization"} & set(request.headers) for request in requests)


async def test_a_link_with_a_login_is_refused(fetch, home, requests):
    with pytest.raises(DownloadFailed, match="login"):
        await fetch(home.replace("//", "//user:password@"))

    assert not requests


@pytest.mark.parametrize("way", ["{}", "/redirect?to={}"])
@pytest.mark.parametrize(
    ("origin", "cause"),
    [
        ("http://server.test", "nor https"),
        ("ws://server.test", "nor https"),
        ("https://server.test", "not lead to a public address"),
        ("https://cdn.server.test", "not lead to a public address"),
        ("https://127.0.0.1", "not lead to a public address"),
    ],
)
async def test_another_private_origin_is_never_connected_to(fetch, stranger, way, origin, cause):
    with pytest.raises(DownloadFailed, match=cause):
        await fetch(way.format(f"{origin}:{stranger.port}/file"))

    assert stranger.connections == 0


async def test_a_public_https_address_is_connected_to(fetch, stranger, monkeypatch):
    monkeypatch.setattr(routes, "is_public", lambda address: address.is_loopback)

    with pytest.raises(DownloadFailed):
        await fetch(f"https://cdn.server.test:{stranger.port}/file")

    assert stranger.connections


async def test_a_file_may_be_as_large_as_the_cap(fetch):
    assert len((await fetch(f"/bytes?n={CAP}")).body) == CAP


@pytest.mark.parametrize(
    ("link", "cause"),
    [
        (f"/bytes?n={CAP + 1}", "TooLarge"),
        ("/bomb", "TooLarge"),
        ("/redirect", "too many redirects"),
        ("/missing", "404"),
        ("/short", "Error"),
        ("https://[", "ValueError"),
        ("https:", "Invalid"),
        ("data:text/plain,hello", "nor https"),
    ],
)
async def test_what_is_no_whole_file_fails(fetch, link, cause):
    with pytest.raises(DownloadFailed, match=cause):
        await fetch(link)


async def test_a_download_has_a_deadline(fetch):
    with pytest.raises(DownloadFailed, match="Timeout"):
        await fetch("/hang", seconds=0.05)


async def test_no_error_quotes_the_link(fetch):
    link = "https://server.test:CANARY/"

    with pytest.raises(DownloadFailed) as raised:
        await fetch(link)

    assert "CANARY" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.0.1", "169.254.0.1"),
        *("100.64.0.1", "192.0.0.192", "224.0.0.1", "255.255.255.255"),
        *("::", "::1", "fe80::1", "fec0::1", "fd00::1", "ff0e::1", "2001:db8::1"),
        *("::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1", "2002:a00:1::", "2001::1"),
    ],
)
def test_an_address_that_can_lead_inward_is_not_public(address):
    assert not is_public(ip_address(address))


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800::1", "64:ff9b::93.184.216.34"])
def test_an_address_on_the_internet_is_public(address):
    assert is_public(ip_address(address))
