"""Requests to Pouchy, over one pool of connections for all owners."""

import contextlib
import json
from collections.abc import AsyncIterator

import httpx

from bridge import http
from bridge.companions.errors import BadToken, Unavailable, network_errors
from bridge.core.wire import Json, parse_object

MAX_BYTES = 1024 * 1024
"""The limit on one body or one event."""


class Transport:
    def __init__(self, base_url: str) -> None:
        self.base_url = base_url.rstrip("/")
        self._client = http.streaming_client()

    async def close(self) -> None:
        await self._client.aclose()

    @contextlib.asynccontextmanager
    async def request(
        self, token: str, path: str, body: Json | None, *, silence: float
    ) -> AsyncIterator[httpx.Response]:
        """POST the body, or GET without one. Fails after `silence` seconds without a byte."""
        if self._client.is_closed:
            raise Unavailable("shutting down")
        if not (token and http.fits_in_a_header(token)):
            raise BadToken("a malformed token")
        headers = {
            "Authorization": f"Bearer {token}",
            "Accept": "application/json, text/event-stream",
        }
        with network_errors():
            async with http.stream(
                self._client,
                "GET" if body is None else "POST",
                f"{self.base_url}/api/companion{path}",
                headers=headers if body is None else headers | {"Content-Type": "application/json"},
                content=None if body is None else json.dumps(body),
                silence=silence,
            ) as response:
                yield response


async def read_object(response: httpx.Response) -> Json:
    """Empty if it is no JSON object, or an error that is too large: the status may say enough."""
    try:
        return parse_object(await http.read(response.aiter_bytes(), MAX_BYTES))
    except http.TooLarge:
        if response.is_success:
            raise
        return {}
