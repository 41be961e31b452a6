"""Plain http to a global address is refused.

Loopback stands in for the internet here, so even a broken guard reaches only the test's own server.
"""

import asyncio
import socket
import subprocess
import sys
from ipaddress import ip_address

import aiohttp
import pytest
from aiohttp.test_utils import RawTestServer

from bridge import http
from bridge.companions.catalogue import standalone_companions
from bridge.companions.errors import Misconfigured
from bridge.companions.protocol import Question
from bridge.http import AddressRefused, DownloadFailed, routes
from bridge.http.routes import is_global
from bridge.matrix.client import Client
from bridge.matrix.errors import BadAddress
from tests.cli.rig import CliRig
from tests.companions.neko.rig import OWNER, chat_info
from tests.http.conftest import hello

PUBLIC, PRIVATE = "127.0.0.1", "127.0.0.2"
MEND = "leads to a public address over plain http"
DAILIAO_WHERE_LOOPBACK_IS_GLOBAL = """
import runpy, bridge.http.routes
bridge.http.routes.is_global = lambda address: True
runpy.run_module("bridge", run_name="__main__")
"""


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
    monkeypatch.setattr(routes, "is_global", lambda address: str(address) == PUBLIC)
    with socket.create_server((PUBLIC, 0)) as listener:
        listener.setblocking(False)
        port = PublicPort(listener)
        yield port
        assert not port.was_connected_to()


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
    async with http.session() as client, asyncio.timeout(30):
        with pytest.raises(AddressRefused):
            await client.get(f"http://{host}:{public.port}")
        with pytest.raises(AddressRefused):
            await client.ws_connect(f"ws://{host}:{public.port}")


@pytest.mark.parametrize("hosts", [(PUBLIC, PRIVATE), (PRIVATE, PUBLIC)])
async def test_of_a_names_addresses_only_the_private_one_is_used(public, dns, hosts):
    dns["server.test"] = hosts
    url = f"http://server.test:{public.port}"
    async with http.session() as client, asyncio.timeout(30):
        with socket.socket() as not_listening:
            not_listening.bind((PRIVATE, public.port))
            with pytest.raises(aiohttp.ClientConnectorError):  # An outage, and no mistake.
                await client.get(url)
        async with RawTestServer(hello, host=PRIVATE, port=public.port), client.get(url) as answer:
            assert answer.status == 200


async def test_https_is_allowed_but_its_redirect_to_http_is_not(public, https):
    url = https
    async with http.session() as client, asyncio.timeout(30):
        with pytest.raises(AddressRefused):
            await client.post(url, params={"to": public.url}, data="a password")
        async with client.get(url) as answer:
            assert answer.status == 200


async def test_the_homeserver_gets_no_request_and_no_download(public):
    async with http.session() as pool, asyncio.timeout(30):
        client = Client(public.url, pool)
        for request in (
            lambda: client.request("GET", "/login"),
            lambda: client.download("hs/file", 9),
        ):
            with pytest.raises(BadAddress, match=f"matrix.homeserver {MEND}"):
                await request()


@pytest.mark.parametrize("keys", [{"type": "pouchy"}, {"type": "neko", "template": "Yuki"}])
async def test_a_backend_is_misconfigured(public, tmp_path, keys):
    rig = CliRig(tmp_path)
    rig.configure(backends={"it": {"base_url": public.url, **keys}})
    async with standalone_companions(rig.config) as companions, asyncio.timeout(30):
        with pytest.raises(Misconfigured, match=f"base_url {MEND}"):
            await companions["it"].check(OWNER, "pchy_token")
        if keys["type"] == "neko":
            with pytest.raises(Misconfigured, match=f"base_url {MEND}"):
                await companions["it"].ask(chat_info(), Question("turn", "hello"))


async def test_a_backends_file_is_not_fetched(public):
    with pytest.raises(DownloadFailed, match=MEND):
        await http.download("/signed", base_url=public.url, seconds=30, limit=9)


@pytest.mark.parametrize(
    ("command", "has_run_before", "status"),
    [("run", False, 2), ("run", True, 2), ("check", False, 1)],
)
def test_the_command_line_fails_with_the_mend(public, tmp_path, command, has_run_before, status):
    rig = CliRig(tmp_path)
    rig.configure(
        matrix=rig.keys["matrix"] | {"homeserver": public.url},
        http={"listen": rig.nowhere.removeprefix("http://")},
    )
    if has_run_before:
        rig.fill()
    program = [sys.executable, "-c", DAILIAO_WHERE_LOOPBACK_IS_GLOBAL, command, "-c", rig.file]

    done = subprocess.run(program, capture_output=True, text=True, timeout=120)

    said = " ".join((done.stdout + done.stderr).split())
    assert done.returncode == status
    assert f"matrix.homeserver {MEND}" in said
    assert "Traceback" not in said
    assert "Check that it runs" not in said
