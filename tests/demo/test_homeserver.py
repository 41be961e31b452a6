import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from bridge.demo.homeserver import Homeserver, HomeserverError

PARENT = """
import pathlib, sys
from bridge.demo.homeserver import Homeserver

with Homeserver(pathlib.Path(sys.argv[1])) as homeserver:
    print(homeserver.url, flush=True)
    input()
"""


def test_an_account_survives_a_restart(tmp_path):
    with Homeserver(tmp_path, server_name="example.test") as homeserver:
        user = homeserver.register("ann", "secret", display_name="安")
        homeserver.stop()
        homeserver.start()
        profile = httpx.get(f"{homeserver.url}/_matrix/client/v3/profile/{user}", trust_env=False)
        with pytest.raises(HomeserverError, match="already taken"):
            homeserver.register("ann", "again")
    assert (user, profile.json()["displayname"]) == ("@ann:example.test", "安")


def test_a_failed_start_says_why(tmp_path):
    with pytest.raises(HomeserverError, match=r"(?s)did not start.*nonsense"):
        Homeserver(tmp_path, overrides={"database": {"name": "nonsense"}}).start()


def test_it_dies_with_a_parent_that_is_killed(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", PARENT, tmp_path],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as parent:
        url = httpx.URL(parent.stdout.readline().strip())
        with socket.create_connection((url.host, url.port), timeout=30) as connection:
            parent.kill()
            with suppress(ConnectionResetError):
                assert connection.recv(1) == b""
