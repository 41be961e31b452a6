"""A real Synapse as a child process, on loopback, that calls nobody. For the demo and the tests."""

import hmac
import importlib.util
import json
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import httpx

from bridge.core.ids import UserId
from bridge.demo.ports import ReservedPort

_HOST = "127.0.0.1"
_START_SECONDS = 120
_STOP_SECONDS = 10
_REQUEST_SECONDS = 30
_POLL_SECONDS = 0.05

# The child ends when its standard input does, which the kernel sees to however the parent dies.
# Linux's PR_SET_PDEATHSIG would not do: it fires as soon as the starting *thread* ends.
_RUN_SYNAPSE_UNTIL_ORPHANED = """
import os, threading

def die_with_parent():
    os.read(0, 1)
    os._exit(1)

threading.Thread(target=die_with_parent, daemon=True).start()

from synapse.app.homeserver import main
main()
"""

_UNLIMITED = {"per_second": 10_000, "burst_count": 10_000}
_NO_RATE_LIMITS = {
    "rc_message": _UNLIMITED,
    "rc_registration": _UNLIMITED,
    "rc_room_creation": _UNLIMITED,
    "rc_joins_per_room": _UNLIMITED,
    "rc_media_create": _UNLIMITED,
    "rc_login": dict.fromkeys(["address", "account", "failed_attempts"], _UNLIMITED),
    "rc_joins": dict.fromkeys(["local", "remote"], _UNLIMITED),
    "rc_invites": dict.fromkeys(["per_room", "per_user", "per_issuer"], _UNLIMITED),
}
_NO_CALLS_OUT = {
    "trusted_key_servers": [],
    "federation_domain_whitelist": [],
    "report_stats": False,
    "url_preview_enabled": False,
    "push": {"enabled": False},
}


class HomeserverError(Exception):
    """Synapse is not installed, does not start, or refuses an account."""


class Homeserver:
    """Runs within a `with` block. `overrides` replace top-level keys of Synapse's configuration."""

    def __init__(
        self,
        directory: Path,
        server_name: str = "localhost",
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        self.server_name = server_name
        self._directory = directory.resolve()
        self._log = self._directory / "synapse.log"
        self._port = ReservedPort()
        self._config = self._default_config() | dict(overrides or {})
        self._process: subprocess.Popen[bytes] | None = None
        self._environment = dict(os.environ)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def url(self) -> str:
        return f"http://{_HOST}:{self._port.number}"

    @property
    def pid(self) -> int:
        assert self._process, "it is not running"
        return self._process.pid

    def start(self) -> None:
        """Return once it answers. After `stop`, it comes back with the same port and data."""
        if self._process:
            return
        if importlib.util.find_spec("synapse") is None:
            raise HomeserverError(
                "Synapse is not installed. In dailiao's checkout, run: pip install '.[demo]'"
            )
        config = self._write_files()
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _RUN_SYNAPSE_UNTIL_ORPHANED, "--config-path", config],
                cwd=self._directory,
                env=self._environment,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                # Ctrl-C then reaches only the parent, which can stop the clients first.
                start_new_session=True,
            )
        try:
            self._wait_until_ready(self._process)
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        with process:
            process.terminate()
            try:
                process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()

    def register(self, localpart: str, password: str, display_name: str | None = None) -> UserId:
        path = "/_synapse/admin/v1/register"
        with self._client() as client:
            nonce = client.get(path).json()["nonce"]
            signed = "\0".join([nonce, localpart, password, "notadmin"]).encode()
            secret = self._config["registration_shared_secret"].encode()
            account = {
                "nonce": nonce,
                "username": localpart,
                "password": password,
                "displayname": display_name,
                "inhibit_login": True,
                "mac": hmac.new(secret, signed, "sha1").hexdigest(),
            }
            answer = client.post(path, json=account).json()
        if "error" in answer:
            raise HomeserverError(f"Synapse refuses to register {localpart}: {answer['error']}")
        return UserId(answer["user_id"])

    def _default_config(self) -> dict[str, Any]:
        listener = {
            "type": "http",
            "bind_addresses": [_HOST],
            "port": self._port.number,
            "resources": [{"names": ["client"]}],
        }
        return {
            "server_name": self.server_name,
            "public_baseurl": self.url,
            "listeners": [listener],
            "database": {"name": "sqlite3", "args": {"database": "synapse.db"}},
            "media_store_path": "media",
            "signing_key_path": "signing.key",
            "registration_shared_secret": secrets.token_hex(),
            "macaroon_secret_key": secrets.token_hex(),
            "bcrypt_rounds": 4,
            # With this cache, a restarted client that repeats a /sync gets a stale answer.
            "caches": {"sync_response_cache_duration": 0},
            **_NO_RATE_LIMITS,
            **_NO_CALLS_OUT,
        }

    def _write_files(self) -> Path:
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        signing_key = self._directory / "signing.key"
        if not signing_key.exists():
            # Synapse wants 32 bytes in unpadded base64, and 43 hex digits are that too.
            signing_key.write_text(f"ed25519 a_demo {secrets.token_hex()[:43]}\n")
        config = self._directory / "synapse.yaml"
        config.write_text(json.dumps(self._config, indent=2))
        return config

    def _wait_until_ready(self, process: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        with self._client() as client:
            while process.poll() is None and time.monotonic() < deadline:
                with suppress(httpx.TransportError):
                    if client.get("/_matrix/client/versions").is_success:
                        return
                time.sleep(_POLL_SECONDS)
        last_words = "\n".join(self._log.read_text("utf-8", "replace").splitlines()[-15:])
        raise HomeserverError(f"Synapse did not start. The end of {self._log}:\n{last_words}")

    def _client(self) -> httpx.Client:
        # A proxy named in the environment could not reach this machine's loopback.
        return httpx.Client(base_url=self.url, timeout=_REQUEST_SECONDS, trust_env=False)
