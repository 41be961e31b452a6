"""No server of the demo or the tests can lose its port, before it starts or while it is down."""

import errno
import socket
from urllib.parse import urlsplit

import pytest

from bridge.demo.homeserver import Homeserver
from bridge.demo.ports import ReservedPort
from bridge.demo.pouchy import Simulator
from tests.support.neko import NekoSimulator
from tests.support.openai import OpenAiSimulator
from tests.support.postgres import Postgres
from tests.support.process import BridgeProcess, free_port
from tests.support.proxy import Proxy


def is_held(port):
    """Whether a socket is bound to it. The system hands out no such port."""
    with socket.socket() as rival:
        try:
            rival.bind(("127.0.0.1", port))
        except OSError as error:
            return error.errno == errno.EADDRINUSE
    return False


def test_a_reserved_port_is_given_to_no_server_that_asks_for_any():
    """Of so many ports that were merely found free, dozens would be given out again."""
    reserved = [ReservedPort() for _ in range(200)]
    given = set()
    for _ in range(5000):
        with socket.socket() as rival:
            rival.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            rival.bind(("127.0.0.1", 0))
            given.add(rival.getsockname()[1])
    assert not given & {port.number for port in reserved}


def test_its_server_may_come_and_go_and_meanwhile_callers_are_refused():
    port = ReservedPort()
    address = ("127.0.0.1", port.number)
    for _ in range(2):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address)
        with socket.create_server(address) as server, socket.create_connection(address):
            server.accept()[0].close()


def test_a_port_is_held_before_its_server_starts(tmp_path):
    bridge, homeserver = BridgeProcess(tmp_path, {}), Homeserver(tmp_path)
    assert is_held(urlsplit(bridge.url).port)
    assert is_held(urlsplit(homeserver.url).port)
    assert is_held(free_port())


def test_postgresql_keeps_its_port_while_it_is_down(monkeypatch):
    # Unstarted, since the remains of a real server's connections would hold the port for a while.
    monkeypatch.setattr(Postgres, "start", lambda _: None)
    monkeypatch.setattr(Postgres, "stop", lambda _: None)
    with Postgres() as postgres:
        assert is_held(postgres.port)


@pytest.mark.parametrize("make", [Simulator, OpenAiSimulator, NekoSimulator, lambda: Proxy("")])
async def test_a_server_that_has_stopped_leaves_its_callers_to_no_other(make):
    async with make() as server:
        port = urlsplit(server.url).port
    assert is_held(port)
