"""Requests to the homeserver for one account. Each returns plain JSON or raises a `MatrixError`.

`nio.Api` builds the requests. nio's own client is not used: it keeps rooms that nothing here reads,
and it retries by itself, ignoring `Retry-After`, where the relay must first decide again.
"""

import asyncio
import io
import json
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

import aiohttp
from pydantic import SecretStr
from yarl import URL

from bridge import http, metrics
from bridge.core.backoff import requested_wait
from bridge.core.clock import system_clock
from bridge.core.ids import DeviceId, UserId
from bridge.core.wire import Json, number_at, parse_json, parse_object, text_at
from bridge.matrix.errors import (
    BadAddress,
    Denied,
    MatrixError,
    RateLimited,
    SignedOut,
    TooLarge,
    Unreachable,
)

REQUEST_SECONDS = 60.0
MAX_BYTES = 256 * 1024 * 1024
"""The limit on a JSON response. The first sync of a large account takes tens of megabytes."""
MAX_BYTES_ELSEWHERE = 64 * 1024 * 1024
"""The same, for a homeserver that is not the bot's."""
SIGN_IN_SECONDS = 15.0
SIGN_IN_BYTES = 64 * 1024
"""The limits on each step of finding a server and signing in or out, for which someone waits."""
_A_PROXYS_OUTAGE = (404, 408, 421)
"""With no errcode, these come from a proxy whose homeserver is down. Traefik answers 404."""
_EMPTY_TOKEN = re.compile(r"access_token=&|[?&]access_token=$")


@dataclass(frozen=True, slots=True)
class Server:
    name: str
    """As in a Matrix id."""
    address: str
    """That of its client API, which is what gets a password."""
    sign_on_url: str | None
    """Where a browser reaches it for single sign-on, if it safely can."""
    pool: aiohttp.ClientSession
    oauth_pool: aiohttp.ClientSession
    """For the OAuth endpoints that it names."""
    is_own: bool = False
    """Whether it is the bot's."""

    @property
    def stored_as(self) -> str | None:
        """For `Device.homeserver`."""
        return None if self.is_own else self.address


@dataclass(frozen=True, slots=True)
class Impersonation:
    """An appservice's way to act as a user's device, since version 1.17 of the spec."""

    token: SecretStr
    device: DeviceId


class Client:
    def __init__(
        self, homeserver: str, pool: aiohttp.ClientSession, *, is_own: bool = True
    ) -> None:
        self.user_id = UserId("")
        self.access_token: str | None = None
        self.impersonation: Impersonation | None = None
        self.renew: Callable[[SignedOut], Awaitable[str | None]] | None = None
        """Gives a new access token for one that was refused, if there is a way."""
        self.holds_lease: Callable[[], bool] = lambda: True
        """False once another replica may have taken the account over."""
        self._homeserver = str(URL(homeserver)).rstrip("/")
        self._pool = pool
        self._is_own = is_own
        self._subject = "matrix.homeserver" if is_own else "its address"
        self._renewal: asyncio.Task[None] | None = None

    async def call(
        self,
        build: Callable[..., Any],
        *args: Any,
        seconds: float | None = None,
        max_bytes: int | None = None,
        **kwargs: Any,
    ) -> Json:
        """Send the request that a method of `nio.Api` builds from a token and these arguments."""
        # nio puts the token into the address, where logs would keep it. Ours goes into a header.
        method, path, *body = build("", *args, **kwargs)
        data = body[0] if body else None if method == "GET" else "{}"
        path = _EMPTY_TOKEN.sub("", path)
        return _parse(await self._send(method, path, data, seconds=seconds, max_bytes=max_bytes))

    async def request(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        seconds: float | None = None,
        max_bytes: int | None = None,
    ) -> Json:
        """Call an endpoint that `nio.Api` lacks. The path follows `/_matrix/client/v3`."""
        data = None if body is None else json.dumps(body)
        path = f"/_matrix/client/v3{path}"
        return _parse(await self._send(method, path, data, seconds=seconds, max_bytes=max_bytes))

    async def upload(self, data: bytes, mime: str) -> str:
        response = await self._send("POST", "/_matrix/media/v3/upload", data, mime=mime)
        return text_at(_parse(response), "content_uri")

    async def download(self, media: str, limit: int) -> bytes:
        """The homeserver may redirect to its file storage, which is not sent the token."""
        path = f"/_matrix/client/v1/media/download/{quote(media)}"
        return (await self._send("GET", path, None, max_bytes=limit, is_file=True)).body

    async def account_data(self, kind: str) -> Json:
        """Empty if the account has none of that type."""
        try:
            return await self.request("GET", self._account_data_path(kind, None))
        except Denied as refusal:
            if refusal.status != 404:
                raise
            return {}

    async def set_account_data(self, kind: str, content: Json, room: str | None = None) -> None:
        await self.request("PUT", self._account_data_path(kind, room), content)

    def stop_renewing(self) -> None:
        """Another replica may take the account, and must not have its tokens overwritten."""
        if self._renewal:
            self._renewal.cancel()

    def _account_data_path(self, kind: str, room: str | None) -> str:
        scope = f"/rooms/{quote(room, safe='')}" if room else ""
        return f"/user/{quote(self.user_id, safe='')}{scope}/account_data/{kind}"

    async def _send(self, *args: Any, **kwargs: Any) -> http.Response:
        """An expired token is renewed once, however many requests meet it.

        That goes on if they are cancelled, since some servers spend a refresh token at once.
        """
        token = self.access_token
        try:
            return await self._send_once(*args, **kwargs)
        except SignedOut as error:
            if self.access_token == token:
                if self._renewal is None or self._renewal.done():
                    self._renewal = asyncio.create_task(self._renew(error))
                    # A failure that nobody waits for comes again with the next request.
                    self._renewal.add_done_callback(lambda t: t.cancelled() or t.exception())
                await asyncio.shield(self._renewal)
            if self.access_token == token:
                raise
        return await self._send_once(*args, **kwargs)

    async def _renew(self, refusal: SignedOut) -> None:
        if self.renew and (token := await self.renew(refusal)):
            self.access_token = token

    async def _send_once(
        self,
        method: str,
        path: str,
        data: str | bytes | None,
        *,
        mime: str = "application/json",
        seconds: float | None = None,
        max_bytes: int | None = None,
        is_file: bool = False,
    ) -> http.Response:
        if not self.holds_lease():
            raise Unreachable("the lease has expired")
        headers, token = {"Content-Type": mime}, self.access_token
        if self.impersonation:
            token = self.impersonation.token.get_secret_value()
            who = urlencode({"user_id": self.user_id, "device_id": self.impersonation.device})
            path += f"{'&' if '?' in path else '?'}{who}"
        if token:
            headers["Authorization"] = f"Bearer {token}"
        with _as_matrix_errors(self._subject, Denied if is_file else TooLarge):
            response = await http.fetch(
                self._pool,
                method,
                URL(self._homeserver + path, encoded=True),
                seconds=seconds or REQUEST_SECONDS,
                limit=max_bytes or (MAX_BYTES if self._is_own else MAX_BYTES_ELSEWHERE),
                follow_redirects=is_file,
                headers=headers,
                data=io.BytesIO(data) if isinstance(data, bytes) else data,
            )
        if 300 <= response.status < 400:
            raise self._redirected(response, path)
        if response.status not in (200, 201):
            raise _failure(response, is_impersonating=self.impersonation is not None)
        return response

    def _redirected(self, response: http.Response, path: str) -> Unreachable:
        """It is never followed, since that would hand a password or a token to whoever is there."""
        target = http.redirect_target(self._homeserver, response.headers)
        with suppress(ValueError):
            location = URL(response.headers.get("Location", "")).raw_path
            if location.endswith(endpoint := path.partition("?")[0]):
                target += location.removesuffix(endpoint)
                mend = "; put that address there" if self._is_own else ""
                return BadAddress(f"{self._subject} redirects to {target}{mend}")
        # It leads to a web page, and if only for now, perhaps to one about maintenance.
        kind = BadAddress if response.status in (301, 308) else Unreachable
        return kind(f"{self._subject} redirects to a page at {target}")


async def fetch_small(
    pool: aiohttp.ClientSession, method: str, url: URL | str, **options: Any
) -> http.Response:
    """A request outside the client API, within the limits of a sign-in."""
    with _as_matrix_errors("its address", TooLarge):
        return await http.fetch(
            pool, method, url, seconds=SIGN_IN_SECONDS, limit=SIGN_IN_BYTES, **options
        )


@contextmanager
def _as_matrix_errors(subject: str, too_large: Callable[[str], MatrixError]) -> Iterator[None]:
    try:
        yield
    except http.AddressRefused as refusal:
        raise BadAddress(f"{subject} {refusal}") from None
    except http.TooLarge:
        raise too_large("the response is too large") from None
    except (*http.NETWORK_ERRORS, ValueError) as error:  # The latter for a malformed address.
        raise Unreachable(type(error).__name__) from None


def _parse(response: http.Response) -> Json:
    body = parse_json(response.body)
    if isinstance(body, list):  # A room's state is the one response that is not an object.
        return {"chunk": body}
    if not isinstance(body, dict):
        raise _failure(response)
    return body


def _failure(response: http.Response, *, is_impersonating: bool = False) -> MatrixError:
    body = parse_object(response.body)
    code = text_at(body, "errcode")
    cause = f"{response.status} {code[:40] or 'not a Matrix answer'}"
    if response.status == 429:
        metrics.HOMESERVER_429.inc()
        cause += " (the homeserver's admin can lift the rate limit)"
        millis = number_at(body, "retry_after_ms")
        seconds = None if millis is None else millis / 1000
        return RateLimited(
            cause, requested_wait(seconds, response.headers.get("Retry-After"), system_clock())
        )
    if code == "M_UNKNOWN_TOKEN":
        if is_impersonating:  # A slip of the operator's must not end everyone's link.
            return Denied(f"{cause} for matrix.appservice_token", response.status, body)
        return SignedOut(keeps_device=body.get("soft_logout") is True)
    if code == "M_UNKNOWN_DEVICE" and is_impersonating:
        return SignedOut(keeps_device=False)
    is_outage = code == "M_USER_LOCKED" if code else response.status in _A_PROXYS_OUTAGE
    if is_outage or not 400 <= response.status < 500:
        return Unreachable(cause)
    return Denied(cause, response.status, body)
