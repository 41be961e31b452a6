"""Requests to an OpenAI-compatible server, and the JSON or events that come back."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import httpx
from pydantic import SecretStr

from bridge import http
from bridge.companions.errors import (
    AgentFailed,
    CompanionError,
    Unavailable,
    network_errors,
    reporting,
)
from bridge.companions.openai.complaints import Private
from bridge.companions.openai.failures import TimedOut, bad_key, failure
from bridge.companions.openai.size import as_json
from bridge.core.wire import Json, number_at, parse_json

MAX_BYTES = 16 * 1024 * 1024
"""The limit on one response. A stream spends some 250 bytes on each token, reasoning included."""


@dataclass(frozen=True, slots=True)
class Timing:
    """Every deadline, in seconds."""

    check: float = 60.0
    """A local server may have to load the model first."""
    transcription: float = 120.0
    speech: float = 60.0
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
    """A response whose body is still to be read."""

    def __init__(self, response: httpx.Response, key: Key, private: Private | None = None) -> None:
        self.is_stream = http.has_events(response)
        self._response = response
        self._key = key
        self._private = private or Private()

    async def read(self) -> Json:
        raw = await http.read(self._response.aiter_bytes(), MAX_BYTES)
        body = parse_json(raw)
        if not self._response.is_success:
            is_prose = body is None and not raw.lstrip().startswith((b"<", b"{", b"["))
            raise self.failure(raw.decode(errors="replace") if is_prose else body)
        return self._checked(body)

    async def sound(self) -> bytes:
        """Some servers report an error with a 200."""
        mime = self._response.headers.get("content-type", "").partition(";")[0].strip().lower()
        if mime == "application/json":
            await self.read()
        elif not mime.startswith("text/"):
            data = await http.read(self._response.aiter_bytes(), MAX_BYTES)
            if data:
                return data
        raise Unavailable("the response is not a sound")

    async def events(self) -> AsyncGenerator[Json | None, None]:
        """Each event's object, and None for the `[DONE]` that ends them."""
        async with contextlib.aclosing(http.read_events(self._response, MAX_BYTES)) as events:
            async for event in events:
                if event.event == "error":
                    raise self.failure(parse_json(event.data))
                if data := event.data.strip():
                    yield None if data == "[DONE]" else self._checked(parse_json(data))

    def _checked(self, body: object) -> Json:
        if not isinstance(body, dict | list):
            raise Unavailable("a malformed response")
        if isinstance(body, list) or body.get("error") or body.get("object") == "error":
            raise self.failure(body)
        if number_at(body, "base_resp", "status_code"):  # MiniMax
            raise self.failure(body)
        return body

    def failure(self, body: object) -> CompanionError:
        return failure(self._response, body, self._private, is_owners_key=self._key.is_owners)


_Request = contextlib.AbstractAsyncContextManager[Response]


class Transport:
    """Each request has its own connection, which costs little beside a model's work."""

    def __init__(
        self, base_url: str, config_key: str = "base_url", headers: Mapping[str, str] | None = None
    ) -> None:
        self._root = base_url.rstrip("/")
        self._config_key = config_key
        self._headers = dict(headers or {})

    def post(self, key: Key, path: str, body: Json, texts: Sequence[str]) -> _Request:
        headers = {"content-type": "application/json"}
        content = as_json(body).encode(errors="backslashreplace")  # Half a pair becomes an escape.
        return self._send(key, path, headers, texts, content=content)

    def upload(
        self, key: Key, path: str, form: Mapping[str, str], file: tuple[str, bytes, str]
    ) -> _Request:
        return self._send(key, path, {}, (), data=form, files={"file": file})

    @contextlib.asynccontextmanager
    async def _send(
        self, key: Key, path: str, headers: dict[str, str], texts: Sequence[str], **body: Any
    ) -> AsyncIterator[Response]:
        if not http.fits_in_a_header(key.secret):
            raise bad_key(401, key.is_owners)
        headers = self._headers | headers
        if key.secret:
            headers["authorization"] = f"Bearer {key.secret}"
        secrets = [key.secret, *(value.split()[-1] for value in self._headers.values())]
        section, is_a_service, _ = self._config_key.partition(".")
        # A backend is reported by whoever knows its name.
        reported = reporting(section) if is_a_service else contextlib.nullcontext()
        with reported, network_errors(self._config_key):
            async with (
                http.streaming_client() as client,
                http.stream(
                    client, "POST", self._root + path, silence=None, headers=headers, **body
                ) as raw,
            ):
                response = Response(raw, key, Private(secrets, texts))
                try:
                    if not raw.is_success:
                        await response.read()  # This raises the error that the body reports.
                    yield response
                except http.TooLarge:
                    raise AgentFailed("the response is too large") from None
                except http.NETWORK_ERRORS as error:
                    broken = Unavailable(type(error).__name__)
                    # A success that is not a stream begins only once the model has done its work.
                    broken.may_be_billed = raw.is_success and not response.is_stream
                    raise broken from None
