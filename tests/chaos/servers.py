"""Synapse as a run needs it, and the way to it."""

import json
from collections import Counter

import aiohttp
from aiohttp import web

from bridge.config import Config
from bridge.demo.homeserver import Homeserver
from bridge.matrix.registration import registration
from tests.e2e.rig import APPSERVICE_TOKEN
from tests.support.proxy import Proxy

_WARNINGS_ONLY = {
    "version": 1,
    "handlers": {"stderr": {"class": "logging.StreamHandler"}},
    "root": {"level": "WARNING", "handlers": ["stderr"]},
}


class _AsShipped(Homeserver):
    def _default_config(self):
        config = super()._default_config()
        return {key: config[key] for key in config if not key.startswith(("rc_", "caches"))}


def synapse(directory, *, as_shipped=False):
    """`as_shipped` leaves it its default rate limits and its sync cache."""
    directory.mkdir(parents=True, exist_ok=True)
    matrix = {"homeserver": "http://127.0.0.1", "user_id": "@bot:localhost", "password": "unused"}
    appservice, logging = directory / "registration.yaml", directory / "logging.json"
    appservice.write_text(registration(Config.model_validate({"matrix": matrix}), APPSERVICE_TOKEN))
    logging.write_text(json.dumps(_WARNINGS_ONLY))
    overrides = {"app_service_config_files": [str(appservice)], "log_config": str(logging)}
    if as_shipped:
        return _AsShipped(directory, overrides=overrides)
    return Homeserver(directory, overrides=overrides | {"presence": {"enabled": False}})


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
