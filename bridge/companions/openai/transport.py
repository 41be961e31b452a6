"""HTTP with a limit on every size and wait, and with errors that are safe to log."""

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from dataclasses import dataclass, field

import aiohttp
import httpx
from httpx_sse import EventSource
from pydantic import SecretStr

from bridge.companions.errors import AgentFailed, CompanionError, Misconfigured, Unavailable
from bridge.companions.openai.failures import TimedOut, failure
from bridge.companions.wire import Json, parse_object, parse_object_or_none
from bridge.network import PlainHttpRefused, httpx_transport

MAX_BYTES = 16 * 1024 * 1024
"""Of one response. A stream spends some 250 bytes on each token, those of reasoning included."""

_EVENT_STREAM = "text/event-stream"
_FITS_IN_A_HEADER = re.compile(r"[!-~]{0,4096}")
_NETWORK_ERRORS = (httpx.HTTPError, aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)


@dataclass(frozen=True, slots=True)
class Timing:
    """Every deadline, in seconds."""

    connect: float = 10.0
    check: float = 60.0
    """A local server may have to load the model first."""
    transcription: float = 120.0
    turn: float = 300.0
    """For one attempt at a turn, with all its requests."""


@dataclass(frozen=True, slots=True)
class Key:
    secret: str = field(repr=False)
    is_owners: bool

    @classmethod
    def choose(cls, operators: SecretStr | None, owners: str = "") -> "Key":
        secret = owners or (operators.get_secret_value() if operators else "")
        return cls(secret, is_owners=bool(owners))


@contextlib.asynccontextmanager
async def deadline(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise TimedOut("timed out") from None


class Response:
    """An answer whose body is still to be read."""

    def __init__(self, http: httpx.Response, key: Key) -> None:
        self._http = http
        self._key = key

    @property
    def is_stream(self) -> bool:
        return _EVENT_STREAM in self._http.headers.get("Content-Type", "")

    @property
    def is_whole_answer(self) -> bool:
        """A success that is no stream begins only when the model has done its work."""
        return self._http.is_success and not self.is_stream

    async def read(self) -> Json:
        body = parse_object_or_none(b"".join([chunk async for chunk in self._chunks()]))
        if not self._http.is_success:
            raise self._failure(body or {})
        return self._checked(body)

    async def events(self) -> AsyncGenerator[Json | None, None]:
        """Each event's object, and None for the `[DONE]` that ends them."""
        capped = httpx.Response(
            200, headers={"Content-Type": _EVENT_STREAM}, content=self._chunks()
        )
        async with contextlib.aclosing(EventSource(capped).aiter_sse()) as events:
            async for event in events:
                if event.event == "error":
                    raise self._failure(parse_object(event.data))
                if data := event.data.strip():
                    yield None if data == "[DONE]" else self._checked(parse_object_or_none(data))

    async def _chunks(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._http.aiter_bytes():
            size += len(chunk)
            if size > MAX_BYTES:
                raise AgentFailed("the response is too large")
            yield chunk

    def _checked(self, body: Json | None) -> Json:
        if body is None:
            raise Unavailable("a malformed response")
        if body.get("error") or body.get("object") == "error":
            raise self._failure(body)
        return body

    def _failure(self, body: Json) -> CompanionError:
        return failure(self._http, body, is_owners_key=self._key.is_owners)


class Transport:
    """Talks to httpx's transport layer, which has no cookies, redirects or log of addresses.

    Each request has a connection of its own. That costs little beside a model's work, and
    leaves nothing to close.
    """

    def __init__(self, base_url: str, timing: Timing, config_key: str = "base_url") -> None:
        self._root = base_url.rstrip("/")
        self._timing = timing
        self._config_key = config_key

    def get(self, key: Key, path: str) -> contextlib.AbstractAsyncContextManager[Response]:
        return self._send(key, httpx.Request("GET", self._root + path))

    def post(
        self, key: Key, path: str, body: Json
    ) -> contextlib.AbstractAsyncContextManager[Response]:
        headers = {"Content-Type": "application/json"}
        request = httpx.Request(
            "POST", self._root + path, headers=headers, content=json.dumps(body)
        )
        return self._send(key, request)

    def upload(
        self, key: Key, path: str, form: Mapping[str, str], file: tuple[str, bytes, str]
    ) -> contextlib.AbstractAsyncContextManager[Response]:
        request = httpx.Request("POST", self._root + path, data=form, files={"file": file})
        return self._send(key, request)

    @contextlib.asynccontextmanager
    async def _send(self, key: Key, request: httpx.Request) -> AsyncIterator[Response]:
        if not _FITS_IN_A_HEADER.fullmatch(key.secret):
            raise failure(httpx.Response(401), {}, is_owners_key=key.is_owners)
        if key.secret:
            request.headers["Authorization"] = f"Bearer {key.secret}"
        request.headers["User-Agent"] = "dailiao"
        request.extensions["timeout"] = {"connect": self._timing.connect}
        response = None
        try:
            async with (
                httpx_transport() as connection,
                contextlib.aclosing(await connection.handle_async_request(request)) as http,
            ):
                http.request = request
                response = Response(http, key)
                if not http.is_success:
                    await response.read()  # Raises what the body reports.
                yield response
        except PlainHttpRefused as refusal:
            raise Misconfigured(refusal.advice(self._config_key)) from None
        except _NETWORK_ERRORS as error:
            broken = Unavailable(type(error).__name__)
            broken.may_be_billed = response is not None and response.is_whole_answer
            # Not chained, since such an error may quote what was sent or received.
            raise broken from None
