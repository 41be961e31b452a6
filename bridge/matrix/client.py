"""nio's client, made to answer in plain JSON and to fail by raising."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import aiohttp
import nio

from bridge import metrics
from bridge.core.backoff import requested_wait
from bridge.core.clock import system_clock
from bridge.matrix.errors import Denied, InsecureAddress, MatrixError, SignedOut, Unreachable
from bridge.matrix.wire import Json, number_at, text_at
from bridge.network import PlainHttpRefused, client_session

REQUEST_DEADLINE = 60.0


def connection_pool() -> aiohttp.ClientSession:
    """One pool for all accounts."""
    return client_session()


class Client(nio.AsyncClient):  # type: ignore[misc]
    """Each endpoint method returns the response's JSON, or raises a `MatrixError`.

    nio's own handling is left out. It would build objects and keep rooms that nothing here uses,
    and it retries by itself, ignoring `Retry-After`, where the relay must first decide again.
    """

    def __init__(self, homeserver: str, pool: aiohttp.ClientSession) -> None:
        super().__init__(homeserver, config=nio.AsyncClientConfig(encryption_enabled=False))
        self.access_token: str | None = ""
        self.client_session = pool
        self.renew: Callable[[], Awaitable[str | None]] | None = None
        """Gives a new access token for one that has expired."""
        self.holds_lease: Callable[[], bool] = lambda: True
        """False once another replica may have taken the account over."""
        self._renewing = asyncio.Lock()

    async def request(self, method: str, path: str, body: Json | None = None) -> Json:
        """Call an endpoint for which nio has no method; `path` follows `/_matrix/client/v3`."""
        data = None if body is None else json.dumps(body)
        answer: Json = await self._send(None, method, f"/_matrix/client/v3{path}", data)
        return answer

    async def write(self, path: str, data: bytes, mime: str) -> Json:
        answer: Json = await self._send(None, "POST", path, data, content_type=mime)
        return answer

    async def read(self, path: str, limit: int) -> bytes:
        """A file's bytes. It is refused as soon as it outgrows the limit."""
        headers, data = {"Authorization": f"Bearer {self.access_token}"}, bytearray()
        deadline = aiohttp.ClientTimeout(total=REQUEST_DEADLINE)
        with _network_faults():
            async with self.client_session.get(
                self.homeserver + path, headers=headers, timeout=deadline
            ) as response:
                if response.status != 200:
                    await self.create_matrix_response(response)
                async for chunk in response.content.iter_any():
                    data += chunk
                    if len(data) > limit:
                        raise Denied("the file is too large")
        return bytes(data)

    async def account_data(self, kind: str) -> Json:
        """Empty if the account has none of that type."""
        try:
            return await self.request(
                "GET", f"/user/{quote(self.user_id, safe='')}/account_data/{kind}"
            )
        except Denied:
            return {}

    async def _send(self, *arguments: Any, **options: Any) -> Any:
        token = self.access_token
        try:
            return await super()._send(*arguments, **options)
        except SignedOut as error:
            async with self._renewing:
                if self.access_token == token and error.keeps_device and self.renew:
                    self.access_token = await self.renew() or token
            if self.access_token == token:
                raise
        return await super()._send(*arguments, **options)

    async def send(
        self,
        method: str,
        path: str,
        data: str | None = None,
        headers: dict[str, str] | None = None,
        trace_context: object = None,
        timeout: float | None = None,  # noqa: ASYNC109 (nio's signature)
    ) -> aiohttp.ClientResponse:
        if not self.holds_lease():
            raise Unreachable("the lease has expired")
        # For nio a timeout of 0, which it gives to some syncs, means "wait for ever".
        deadline = aiohttp.ClientTimeout(total=timeout or REQUEST_DEADLINE)
        with _network_faults():
            response: aiohttp.ClientResponse = await super().send(
                method, path, data, headers, trace_context, deadline
            )
            await response.read()
        return response

    async def create_matrix_response(
        self, transport_response: aiohttp.ClientResponse, **_: Any
    ) -> Json:
        try:
            body = json.loads(await transport_response.read())
        except (ValueError, RecursionError):
            body = None
        if isinstance(body, list):  # A room's state is the one answer that is not an object.
            body = {"chunk": body}
        if transport_response.status != 200 or not isinstance(body, dict):
            raise _failure(transport_response, body)
        return body

    async def receive_response(self, response: object) -> None:
        """nio keeps no state for us."""


@contextmanager
def _network_faults() -> Iterator[None]:
    try:
        yield
    except PlainHttpRefused as refusal:
        raise InsecureAddress(refusal.advice("matrix.homeserver")) from None
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Unreachable(type(error).__name__) from None


def _failure(response: aiohttp.ClientResponse, body: object) -> MatrixError:
    code = text_at(body, "errcode")
    cause = f"{response.status} {code[:40] or 'not a Matrix answer'}"
    if response.status == 429:
        metrics.HOMESERVER_429.inc()
        cause += " (the homeserver's admin can lift the rate limit)"
        millis = number_at(body, "retry_after_ms")
        seconds = None if millis is None else millis / 1000
        return Unreachable(
            cause, requested_wait(seconds, response.headers.get("Retry-After"), system_clock())
        )
    if code == "M_UNKNOWN_TOKEN":
        return SignedOut(keeps_device=bool(number_at(body, "soft_logout")))
    # Without an errcode, it is a proxy that answered for a homeserver that could not.
    return Denied(cause) if code and response.status < 500 else Unreachable(cause)
