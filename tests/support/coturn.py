"""A real TURN server on loopback, which relays to loopback alone."""

import secrets
import socket
import subprocess
import time

from bridge.demo.ports import ReservedPort
from tests.support.waiting import PATIENCE

LOOPBACK = ["127.0.0.0/8"]
"""For `calls.private_networks`."""


class Coturn:
    def __init__(self, directory):
        self._directory, self._port = directory, ReservedPort()
        self._secret = secrets.token_hex()
        self.uri = f"turn:127.0.0.1:{self._port.number}?transport=udp"

    @property
    def for_synapse(self):
        """A `Homeserver`'s overrides."""
        return {"turn_uris": [self.uri], "turn_shared_secret": self._secret}

    def __enter__(self):
        options = {
            "listening-ip": "127.0.0.1",
            "relay-ip": "127.0.0.1",
            "listening-port": self._port.number,
            "static-auth-secret": self._secret,
            "realm": "localhost",
            "relay-threads": 1,
            "allowed-peer-ip": "127.0.0.1",
            "denied-peer-ip": "0.0.0.0-255.255.255.255",
            "userdb": self._directory / "turn.db",
            "pidfile": self._directory / "turn.pid",
            "log-file": "stdout",
        }
        flags = ["use-auth-secret", "allow-loopback-peers", "no-cli", "no-tls", "no-dtls"]
        words = [*(f"{name}={value}" for name, value in options.items()), *flags, "no-rfc5780"]
        with (self._directory / "turn.log").open("wb") as log:
            self._process = subprocess.Popen(
                ["turnserver", "-n", *(f"--{word}" for word in words)], stdout=log, stderr=log
            )
        deadline = time.monotonic() + PATIENCE
        while not self._listens():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.__exit__()
                raise RuntimeError((self._directory / "turn.log").read_text())
            time.sleep(0.02)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port.number)) == 0
