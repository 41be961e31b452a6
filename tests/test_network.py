"""Plain http to a global address is refused.

Loopback stands in for the internet here, so even a broken guard reaches only the test's own server.
"""

import asyncio
import socket
import ssl
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import aiohttp
import pytest
from aiohttp import web
from aiohttp.abc import AbstractResolver
from aiohttp.test_utils import RawTestServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from bridge import network
from bridge.companions.catalogue import standalone_companions
from bridge.companions.downloads import Downloader, DownloadFailed
from bridge.companions.errors import Misconfigured
from bridge.companions.protocol import Question
from bridge.matrix.client import Client, connection_pool
from bridge.matrix.errors import InsecureAddress
from bridge.network import PlainHttpRefused, client_session, is_global
from tests.cli.site import Site
from tests.companions.neko.rig import OWNER, seat

PUBLIC, PRIVATE = "127.0.0.1", "127.0.0.2"
MEND = "leads to a public address over plain http"
DAILIAO_WHERE_LOOPBACK_IS_GLOBAL = """
import runpy, bridge.network
bridge.network.is_global = lambda address: True
runpy.run_module("bridge", run_name="__main__")
"""


class Resolver(AbstractResolver):
    def __init__(self, *hosts):
        self.hosts = hosts

    async def resolve(self, host, port=0, family=socket.AF_INET):
        common = {"hostname": host, "port": port, "family": socket.AF_INET, "proto": 0, "flags": 0}
        return [{"host": each, **common} for each in self.hosts]

    async def close(self):
        pass


class PublicPort:
    def __init__(self, listener):
        self._listener = listener
        self.port = listener.getsockname()[1]
        self.url = f"http://{PUBLIC}:{self.port}"

    def was_connected_to(self):
        try:
            self._listener.accept()[0].close()
        except BlockingIOError:
            return False
        return True


@pytest.fixture
def public(monkeypatch):
    """A port that nobody may so much as connect to."""
    monkeypatch.setattr(network, "is_global", lambda address: str(address) == PUBLIC)
    with socket.create_server((PUBLIC, 0)) as listener:
        listener.setblocking(False)
        port = PublicPort(listener)
        yield port
        assert not port.was_connected_to()


async def hello(request):
    if "to" in request.query:
        return web.Response(status=307, headers={"Location": request.query["to"]})
    return web.Response(text="hello")


@pytest.fixture
async def https(tmp_path):
    """The address of a public https server, and a context that trusts it."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(PUBLIC))]), False)
        .sign(key, hashes.SHA256())
    )
    pem, file = serialization.Encoding.PEM, tmp_path / "server.pem"
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(secret + certificate.public_bytes(pem))
    serving, trust = (
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    )
    serving.load_cert_chain(file)
    trust.load_verify_locations(file)
    server = RawTestServer(hello, host=PUBLIC)
    await server.start_server(ssl=serving)
    yield f"https://{PUBLIC}:{server.port}", trust
    await server.close()


@pytest.mark.parametrize(
    "address",
    [
        *("93.184.216.34", "100.128.0.1", "2606:2800::1", "::ffff:93.184.216.34"),
        *("64:ff9b::93.184.216.34", "64:ff9b:1::93.184.216.34", "2002:5db8:d822::1", "2001::1"),
    ],
)
def test_an_address_across_the_internet_is_global(address):
    assert is_global(ip_address(address))


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "::1", "10.1.2.3", "192.168.1.2", "fe80::1%eth0", "fd00::1"),
        *("::ffff:127.0.0.1", "::ffff:10.1.2.3", "::ffff:100.64.0.1", "64:ff9b::10.1.2.3"),
        *("172.17.0.1", "192.168.65.254", "169.254.1.2", "0.250.250.254", "2001:db8:1::2"),  # Hosts
        *("10.96.0.1", "240.0.0.1", "198.18.0.1", "34.118.230.1"),  # Clusters
        *("100.64.0.1", "100.127.255.254", "fd7a:115c:a1e0::1"),  # Tailscale
    ],
)
def test_an_address_of_ones_own_network_is_not(address):
    assert not is_global(ip_address(address))


@pytest.mark.parametrize("host", [PUBLIC, "server.test"])
async def test_http_and_ws_are_refused_before_connecting(public, host):
    async with client_session(resolver=Resolver(PUBLIC, PUBLIC)) as client, asyncio.timeout(30):
        with pytest.raises(PlainHttpRefused):
            await client.get(f"http://{host}:{public.port}")
        with pytest.raises(PlainHttpRefused):
            await client.ws_connect(f"ws://{host}:{public.port}")


@pytest.mark.parametrize("hosts", [(PUBLIC, PRIVATE), (PRIVATE, PUBLIC)])
async def test_of_a_names_addresses_only_the_private_one_is_used(public, hosts):
    url = f"http://server.test:{public.port}"
    async with client_session(resolver=Resolver(*hosts)) as client, asyncio.timeout(30):
        with socket.socket() as not_listening:
            not_listening.bind((PRIVATE, public.port))
            with pytest.raises(aiohttp.ClientConnectorError):  # An outage, and no mistake.
                await client.get(url)
        async with RawTestServer(hello, host=PRIVATE, port=public.port), client.get(url) as answer:
            assert await answer.text() == "hello"


async def test_https_is_allowed_but_its_redirect_to_http_is_not(public, https):
    url, trust = https
    async with client_session(trust=trust) as client, asyncio.timeout(30):
        with pytest.raises(PlainHttpRefused):
            await client.post(url, params={"to": public.url}, data="a password")
        async with client.get(url) as answer:
            assert await answer.text() == "hello"


async def test_the_homeserver_gets_no_request_and_no_download(public):
    async with connection_pool() as pool, asyncio.timeout(30):
        client = Client(public.url, pool)
        for request in (lambda: client.request("GET", "/login"), lambda: client.read("/file", 9)):
            with pytest.raises(InsecureAddress, match=f"matrix.homeserver {MEND}"):
                await request()


@pytest.mark.parametrize("keys", [{"type": "pouchy"}, {"type": "neko", "template": "Yuki"}])
async def test_a_backend_is_misconfigured(public, tmp_path, keys):
    site = Site(tmp_path)
    site.configure(backends={"it": {"base_url": public.url, **keys}})
    async with standalone_companions(site.config) as companions, asyncio.timeout(30):
        with pytest.raises(Misconfigured, match=f"base_url {MEND}"):
            await companions["it"].check(OWNER, "pchy_token")
        if keys["type"] == "neko":
            with pytest.raises(Misconfigured, match=f"base_url {MEND}"):
                await companions["it"].ask(seat(), Question("turn", "hello"))


async def test_a_backends_file_is_not_fetched(public):
    with pytest.raises(DownloadFailed, match="PlainHttpRefused"):
        await Downloader(public.url).fetch("/signed", "name")


@pytest.mark.parametrize(
    ("command", "has_run_before", "status"),
    [("run", False, 2), ("run", True, 2), ("check", False, 1)],
)
def test_the_command_line_fails_with_the_mend(public, tmp_path, command, has_run_before, status):
    site = Site(tmp_path)
    site.configure(
        matrix=site.keys["matrix"] | {"homeserver": public.url},
        http={"listen": site.nowhere.removeprefix("http://")},
    )
    if has_run_before:
        site.fill()
    program = [sys.executable, "-c", DAILIAO_WHERE_LOOPBACK_IS_GLOBAL, command, "-c", site.file]

    done = subprocess.run(program, capture_output=True, text=True, timeout=120)

    said = " ".join((done.stdout + done.stderr).split())
    assert done.returncode == status
    assert f"matrix.homeserver {MEND}" in said
    assert "Traceback" not in said
    assert "Check that it runs" not in said
