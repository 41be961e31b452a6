"""Every request in these tests goes to a loopback server of the test's own."""

import os
import socket
import ssl
from ipaddress import ip_address

import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from bridge.http import clients
from tests.support.forward_proxy import ForwardProxy


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    """The addresses of each name. No other name resolves."""
    names = {name: ["127.0.0.1"] for name in ("localhost", "server.test", "cdn.server.test")}
    real = socket.getaddrinfo

    def resolve(host, port, *_, **__):
        host = host.decode() if isinstance(host, bytes) else host
        try:
            addresses = names.get(host) or [str(ip_address(host))]
        except ValueError:
            raise socket.gaierror(socket.EAI_NONAME, "no such name") from None
        return [real(each, port, type=socket.SOCK_STREAM)[0] for each in addresses]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return names


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
async def proxy(monkeypatch):
    async with ForwardProxy() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        yield proxy


async def hello(request):
    if "to" in request.query:
        return web.Response(status=307, headers={"Location": request.query["to"]})
    if "Upgrade" in request.headers:
        await (websocket := web.WebSocketResponse()).prepare(request)
        await websocket.send_str("hello")
        return websocket
    return web.json_response({"headers": dict(request.headers)}, headers={"Set-Cookie": "a=b"})


@pytest.fixture
async def plain():
    async with RawTestServer(hello, host="127.0.0.1") as server:
        yield f"http://server.test:{server.port}"


@pytest.fixture
async def https(tmp_path, monkeypatch):
    """The address of a TLS server whose own CA is in `SSL_CERT_FILE`."""
    authority, serving = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("server.test", "127.0.0.1").configure_cert(serving)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    clients._system_cas.cache_clear()
    server = RawTestServer(hello, host="127.0.0.1")
    await server.start_server(ssl=serving)
    yield f"https://server.test:{server.port}"
    await server.close()
    clients._system_cas.cache_clear()
