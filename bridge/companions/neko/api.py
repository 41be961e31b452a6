"""N.E.K.O's routes: its characters, its settings and its WebSocket."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Mapping
from http import HTTPStatus
from urllib.parse import quote

import aiohttp

from bridge import http
from bridge.companions.errors import Misconfigured, Unavailable, network_errors
from bridge.companions.neko.timing import Timing
from bridge.config.models import NekoBackend
from bridge.core.wire import Json, object_at, parse_object, text_at

MAX_FRAME_BYTES = 4 * 1024 * 1024
MAX_BODY_BYTES = 16 * 1024 * 1024
VOICE_FIELD = "voice_id"

_FLAGS_ATTEMPTS = 3
_CHARACTERS = "猫娘"
_MASTER = "主人"
_NAME = "档案名"
_FITS_IN_A_HEADER = re.compile(r"[ -~]+")
# A new server names the same fields in the language that it was first started in.
NICKNAME_FIELDS = (
    "昵称",
    "暱稱",
    "Nickname",
    "ニックネーム",
    "닉네임",
    "Apodo",
    "Apelido",
    "Прозвище",
)
_GENDER_FIELDS = ("性别", "性別", "Gender", "성별", "Género", "Gênero", "Пол")
_SERVERS_RECORDS = ("_reserved", "_field_order")
_ALLOWED_IN_MASTER = {_NAME, *NICKNAME_FIELDS, *_GENDER_FIELDS, *_SERVERS_RECORDS}


class Api:
    def __init__(self, config: NekoBackend, timing: Timing) -> None:
        self._root = config.base_url
        self._access_key = config.access_key
        self._timing = timing

    async def require_dedicated(self) -> None:
        """Refuse a server through which a visitor could reach more than their own character."""
        await self._require_agent_off()
        _require_blank_master(await self._profiles(_MASTER))

    async def characters(self) -> Mapping[str, Json]:
        profiles = await self._profiles(_CHARACTERS)
        return {name: object_at(fields) for name, fields in profiles.items()}

    async def names_with_a_history(self) -> list[str]:
        """Read from the server's disk, so the list includes characters that were deleted."""
        status, body = await self._request("GET", "/api/memory/recent_files")
        files = body.get("files")
        if status != HTTPStatus.OK or not isinstance(files, list):
            raise Unavailable(f"{status} without a list of memories")
        return [str(file).removeprefix("recent_").removesuffix(".json") for file in files]

    async def create(self, name: str, fields: Json) -> str:
        """The name that the server gave it."""
        answer = await self._request("POST", "/api/characters/catgirl", {**fields, _NAME: name})
        return text_at(_require_success(*answer), "character_name")

    async def rewrite(self, name: str, fields: Json) -> None:
        _require_success(*await self._request("PUT", _path_of(name), {**fields, _NAME: name}))

    async def give_voice(self, name: str, voice: str) -> None:
        """An empty one means none. A voice that the provider lacks is refused: the old stays."""
        path = f"/api/characters/catgirl/voice_id/{quote(name, safe='')}"
        await self._request("PUT", path, {VOICE_FIELD: voice})

    async def delete(self, name: str) -> bool:
        """False if there is no such character."""
        status, body = await self._request("DELETE", _path_of(name))
        if status == HTTPStatus.BAD_REQUEST:
            raise Misconfigured(
                "N.E.K.O will not delete its current character; switch it to the template"
            )
        if status != HTTPStatus.NOT_FOUND:
            _require_success(status, body)
        return status != HTTPStatus.NOT_FOUND

    @contextlib.asynccontextmanager
    async def connect(self, name: str) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        async with (
            self._client() as client,
            client.ws_connect(
                f"{self._root}/ws/{quote(name, safe='')}",
                headers=self._credentials(),
                max_msg_size=MAX_FRAME_BYTES,
                timeout=aiohttp.ClientWSTimeout(ws_close=self._timing.closing),
            ) as websocket,
        ):
            yield websocket

    async def _require_agent_off(self) -> None:
        """With the agent on, a visitor's words could operate the server's computer."""
        status, body = await self._agent_flags()
        if status == HTTPStatus.CONFLICT:
            raise Misconfigured("N.E.K.O awaits its first-run set-up; finish that on its web page")
        main_switch = body.get("analyzer_enabled")
        if status != HTTPStatus.OK or not isinstance(main_switch, bool):
            raise Misconfigured(
                f"cannot check that N.E.K.O's agent is off ({status}); start its agent server, "
                "and make sure that base_url is its main server, on a host in NEKO_TRUSTED_HOSTS"
            )
        switches = object_at(body.get("agent_flags"))
        if main_switch or any(on for name, on in switches.items() if name.endswith("_enabled")):
            raise Misconfigured("N.E.K.O's agent is on; turn it off, with each of its switches")

    async def _agent_flags(self) -> tuple[int, Json]:
        """The main server gives the agent's only 0.7 s, and then answers 502."""
        for attempt in range(_FLAGS_ATTEMPTS):
            if attempt:
                await asyncio.sleep(self._timing.flags)
            status, body = await self._request("GET", "/api/agent/flags")
            if status != HTTPStatus.BAD_GATEWAY:
                break
        # It passes on the text of its own error: a timeout has none, and a refused connection has.
        if status == HTTPStatus.BAD_GATEWAY and body.get("error") == "":
            raise Unavailable("N.E.K.O's agent server is too slow to say that the agent is off")
        return status, body

    async def _profiles(self, section: str) -> Json:
        # In any other language, the server has each profile translated by an outside service.
        status, body = await self._request("GET", "/api/characters?language=zh-CN")
        if status != HTTPStatus.OK or not isinstance(body.get(section), dict):
            raise Unavailable(f"{status} without the profiles")
        return object_at(body[section])

    async def _request(self, method: str, path: str, body: Json | None = None) -> tuple[int, Json]:
        async with self._client() as client:
            response = await http.fetch(
                client,
                method,
                self._root + path,
                seconds=self._timing.request,
                limit=MAX_BODY_BYTES,
                headers=self._credentials(),
                json=body,
            )
        return response.status, parse_object(response.body)

    @contextlib.asynccontextmanager
    async def _client(self) -> AsyncIterator[aiohttp.ClientSession]:
        """Each call has its own client: calls are few, and the server is near."""
        with network_errors():
            async with http.session(middlewares=[_reject_redirect_or_refusal]) as client:
                yield client

    def _credentials(self) -> dict[str, str]:
        if self._access_key is None:
            return {}
        key = self._access_key.get_secret_value()
        if not _FITS_IN_A_HEADER.fullmatch(key):
            raise Misconfigured("access_key has a character that cannot be sent; use plain ASCII")
        return {"Authorization": f"Bearer {key}"}


async def _reject_redirect_or_refusal(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """This is a middleware because `ws_connect` has no other way to decline a redirect."""
    response = await send(request)
    if response.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        response.close()
        raise Misconfigured(
            f"N.E.K.O refused access ({response.status}); set access_key to its "
            "NEKO_INSTANCE_ACCESS_KEY, and list the host of base_url in its NEKO_TRUSTED_HOSTS"
        )
    if HTTPStatus.MULTIPLE_CHOICES <= response.status < HTTPStatus.BAD_REQUEST:
        response.close()
        raise Misconfigured("base_url redirects; put N.E.K.O's own address there")
    return response


def _path_of(name: str) -> str:
    return f"/api/characters/catgirl/{quote(name, safe='')}"


def _require_success(status: int, body: Json) -> Json:
    if status != HTTPStatus.OK or body.get("success") is not True:
        raise Unavailable(f"{status} to a change of characters")
    return body


def _require_blank_master(profile: Json) -> None:
    """The server puts the master's profile into the prompt of every character.

    The error names no field, since owners read it and a field's name can be private too.
    """
    if any(
        _is_filled(value) for field, value in profile.items() if field not in _ALLOWED_IN_MASTER
    ):
        raise Misconfigured(
            "N.E.K.O's master profile is filled in, and every visitor could get it out of their "
            "character; on its web page, delete all its fields but the name, gender and nickname"
        )


def _is_filled(value: object) -> bool:
    return bool(value.strip()) if isinstance(value, str) else value not in (None, [], {})
