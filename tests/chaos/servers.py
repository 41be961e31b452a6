"""The servers as a run needs them, and the way to the bot's."""

import json
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import aiohttp
from aiohttp import web

from bridge.config import Config
from bridge.demo.homeserver import Homeserver
from bridge.demo.ports import ReservedPort
from bridge.matrix.registration import registration
from tests.e2e.rig import APPSERVICE_TOKEN
from tests.support.federation import FederatingHomeserver, name_at
from tests.support.mas import DelegatedHomeserver
from tests.support.postgres import Postgres
from tests.support.proxy import Proxy

_WARNINGS_ONLY = {
    "version": 1,
    "handlers": {"stderr": {"class": "logging.StreamHandler"}},
    "root": {"level": "WARNING", "handlers": ["stderr"]},
}
_NO_PRESENCE = {"presence": {"enabled": False}}
_A_DAY = 86_400


class _AsShipped(Homeserver):
    def _default_config(self):
        config = super()._default_config()
        shipped = {key: config[key] for key in config if not key.startswith(("rc_", "caches"))}
        return shipped | {"rc_login": config["rc_login"]}  # Everyone signs in from one address.


@dataclass(frozen=True)
class Servers:
    near: Homeserver
    """The bot's."""
    far: DelegatedHomeserver | None = None
    postgres: Postgres | None = None
    """Without it, the store is SQLite."""

    @property
    def mas(self):
        return self.far.mas


def synapse(directory, *, as_shipped=False):
    """`as_shipped` leaves it its sync cache, and its rate limits but that on signing in."""
    overrides = _logging(directory) | _appservice(directory, "localhost")
    if as_shipped:
        return _AsShipped(directory, overrides=overrides)
    return Homeserver(directory, overrides=overrides | _NO_PRESENCE)


@contextmanager
def two_synapses(directory):
    """They federate. The near one has the appservice, and the far one gives device codes.

    Their clocks agree, since the checker compares their times.
    """
    ports, shared = (ReservedPort(), ReservedPort()), _logging(directory) | _NO_PRESENCE

    def make_far(directory, _name, overrides):
        return FederatingHomeserver(directory, ports[1], ports, None, overrides)

    appservice = _appservice(directory, name_at(ports[0]))
    near = FederatingHomeserver(directory / "near", ports[0], ports, None, shared | appservice)
    far = DelegatedHomeserver(directory / "far", name_at(ports[1]), shared, make_far)
    far.mas.access_seconds = _A_DAY  # Tokens expire as a fault.
    with ExitStack() as stack:
        with ThreadPoolExecutor() as threads:
            list(threads.map(stack.enter_context, (near, far)))
        yield near, far


def arrivals(homeserver):
    """When it received each event. No client can ask that."""
    file = getattr(homeserver, "synapse", homeserver)._directory / "synapse.db"
    with closing(sqlite3.connect(f"file:{file}?mode=ro", uri=True, timeout=30)) as database:
        return dict(database.execute("SELECT event_id, received_ts / 1000.0 FROM events"))


def _logging(directory):
    directory.mkdir(parents=True, exist_ok=True)
    (file := directory / "logging.json").write_text(json.dumps(_WARNINGS_ONLY))
    return {"log_config": str(file)}


def _appservice(directory, server_name):
    matrix = {"homeserver": "http://127.0.0.1", "user_id": f"@bot:{server_name}", "password": "-"}
    file = directory / "registration.yaml"
    file.write_text(registration(Config.model_validate({"matrix": matrix}), APPSERVICE_TOKEN))
    return {"app_service_config_files": [str(file)]}


class Gateway(Proxy):
    """As a reverse proxy does, it answers 502 while the homeserver is away."""

    def __init__(self, upstream):
        super().__init__(upstream)
        self.statuses = Counter()
        """Of the homeserver's own answers."""

    async def _forward(self, request):
        try:
            response = await super()._forward(request)
        except (aiohttp.ClientError, ConnectionError):
            return web.Response(status=502, text="<h1>Bad Gateway</h1>", content_type="text/html")
        self.statuses[response.status] += 1
        return response
