"""Each kind of client uses the environment's proxies and the system's CAs."""

import base64
import json

import aiohttp
import httpx
import pytest

from bridge import http
from bridge.http import clients, routes
from bridge.matrix.client import Client
from bridge.matrix.errors import Unreachable
from tests.support.forward_proxy import ForwardProxy


async def by_streaming_client(url):
    async with http.streaming_client() as client:
        return (await client.get(f"{url}/")).json()


async def by_matrix_client(url):
    async with http.session() as pool:
        return await Client(url, pool).request("GET", "/login")


async def by_download(url):
    return json.loads((await http.download("/", base_url=url, seconds=30, limit=9999)).body)


every_client = pytest.mark.parametrize("get", [by_streaming_client, by_matrix_client, by_download])


@every_client
async def test_a_private_ca_is_trusted(https, get):
    assert (await get(https))["headers"]["User-Agent"] == "dailiao"


@every_client
async def test_an_unknown_ca_is_not(https, get, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises((httpx.ConnectError, Unreachable, http.DownloadFailed), match=r"(?i)certif"):
        await get(https)


@every_client
async def test_plain_http_is_forwarded_and_https_is_tunnelled(proxy, plain, https, get):
    assert await get(plain)
    assert await get(https)

    forwarded, tunnelled = proxy.requests
    assert forwarded.startswith(f"GET {plain}/")
    assert tunnelled.startswith(f"CONNECT {https.removeprefix('https://')} ")


async def test_a_websocket_is_tunnelled(proxy, https):
    async with http.session() as pool, pool.ws_connect(https) as websocket:
        assert await websocket.receive_str() == "hello"
    assert len(proxy.requests) == 1


@every_client
async def test_the_proxys_login_goes_to_the_proxy_alone(proxy, plain, https, get, monkeypatch):
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, proxy.url.replace("//", "//me:p%40ss@"))

    await get(plain)
    assert "Proxy-Authorization" not in (await get(https))["headers"]
    header = f"Proxy-Authorization: Basic {base64.b64encode(b'me:p@ss').decode()}"
    assert [header in each for each in proxy.requests] == [True, True]


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "server.test", "cdn.server.test"])
@pytest.mark.parametrize(
    "variables",
    [
        *({name: "{proxy}"} for name in ("HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "ALL_PROXY")),
        {"HTTP_PROXY": "{proxy_without_scheme}"},
        *(
            {"HTTP_PROXY": "{proxy}", "NO_PROXY": entry}
            for entry in (
                *("", "*", "a.test, *", "localhost", "127.0.0.1", "127.0.0.0/8", "SERVER.test"),
                *(".server.test", "*.server.test", "ver.test", "a.test,,test", "server.test:1"),
                *(
                    "server.test:{port}",
                    "127.0.0.1:{port}",
                    "http://server.test",
                    "https://localhost",
                ),
                *("http://127.0.0.1:{port}", "all://server.test", "all://*.server.test"),
            )
        ),
    ],
    ids=str,
)
async def test_the_proxy_is_chosen_as_httpx_chooses(proxy, plain, monkeypatch, host, variables):
    monkeypatch.delenv("HTTP_PROXY")
    monkeypatch.delenv("HTTPS_PROXY")
    url = plain.replace("server.test", host)
    values = {"proxy": proxy.url, "proxy_without_scheme": proxy.url.removeprefix("http://")}
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(port=httpx.URL(url).port, **values))

    async with httpx.AsyncClient(verify=clients._system_cas()) as stock:
        await stock.get(url)
    expected = len(proxy.requests)
    await by_streaming_client(url)

    assert len(proxy.requests) == 2 * expected


@pytest.mark.parametrize("address", ["socks5://127.0.0.1:1", "http://[", "http://"])
async def test_a_proxy_that_cannot_be_used_is_not_bypassed(plain, monkeypatch, address):
    monkeypatch.setenv("ALL_PROXY", address)
    with pytest.raises(http.AddressRefused, match="ALL_PROXY"):
        await by_streaming_client(plain)


@pytest.mark.parametrize("addresses", [["127.0.0.2"], ["127.0.0.1", "127.0.0.2"]])
async def test_the_proxy_gets_no_plain_request_for_a_name_with_a_global_address(
    proxy, plain, dns, monkeypatch, addresses
):
    monkeypatch.setattr(routes, "is_global", lambda address: str(address) == "127.0.0.2")
    dns["server.test"] = addresses
    with pytest.raises(http.AddressRefused, match="plain http"):
        await by_streaming_client(plain)
    assert proxy.requests == []


async def test_a_global_proxy_gets_only_tunnels(proxy, plain, https, dns, monkeypatch):
    monkeypatch.setattr(routes, "is_global", lambda address: str(address) == "127.0.0.1")
    assert await by_streaming_client(https)
    dns["server.test"] = ["127.0.0.2"]
    with pytest.raises(http.AddressRefused, match="plain http"):
        await by_streaming_client(plain)
    assert len(proxy.requests) == 1


async def test_the_proxy_gets_no_plain_request_for_a_name_that_cannot_be_checked(proxy):
    async with http.session() as pool:
        with pytest.raises(aiohttp.ClientOSError):
            await pool.get("http://unknown.test")
    assert proxy.requests == []


async def test_a_private_proxy_is_asked_for_a_link_only_if_that_is_public(
    proxy, plain, https, monkeypatch
):
    def download(link):
        return http.download(link, base_url=plain, seconds=30, limit=9999)

    for link in (https, "https://unknown.test"):
        with pytest.raises(http.DownloadFailed):
            await download(link)
    assert proxy.requests == []

    # The link's address passes for public, and the proxy's does not.
    monkeypatch.setattr(routes, "is_public", lambda address: str(address) == "127.0.0.1")
    async with ForwardProxy("127.0.0.2") as private:
        monkeypatch.setenv("HTTPS_PROXY", private.url)
        assert (await download(https)).status == 200
        assert len(private.requests) == 1
