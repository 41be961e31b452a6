"""What MatrixRTC asks of a homeserver: memberships, delayed events, transports and OpenID."""

from functools import partial
from typing import Literal
from urllib.parse import quote

from nio import Api

from bridge.core.clock import Clock
from bridge.core.events import Signal
from bridge.core.ids import RoomId
from bridge.core.wire import Json, id_at, objects_at
from bridge.matrix.client import Client
from bridge.matrix.errors import Denied
from bridge.matrix.events import parse_event
from bridge.matrix.queue import SendQueue

MEMBER = "org.matrix.msc3401.call.member"

_SECONDS = 10.0
_MOST_BYTES = 64 * 1024
_STATE_BYTES = 2 * 1024 * 1024
"""A chat's whole state is a few kB, and each device that has ever called leaves an event in it."""


class Rtc:
    def __init__(self, client: Client, queue: SendQueue, clock: Clock) -> None:
        self._client, self._queue, self._clock = client, queue, clock

    async def memberships(self, room: RoomId) -> list[Signal]:
        """As they stand now. One that has ended is empty."""
        state = await self._client.call(
            Api.room_get_state, room, seconds=_SECONDS, max_bytes=_STATE_BYTES
        )
        sources = (each for each in objects_at(state, "chunk") if each.get("type") == MEMBER)
        events = (parse_event(each, self._client.user_id, self._clock()) for each in sources)
        return [each for each in events if isinstance(each, Signal)]

    async def set_membership(self, room: RoomId, key: str, content: Json) -> None:
        await self._queue.send(room, partial(self._ask, "PUT", _path(room, key), content))

    async def leave_later(self, room: RoomId, key: str, seconds: float) -> str:
        """The delayed event's id, if the homeserver has those. If not, it may leave at once."""
        path = f"{_path(room, key)}?org.matrix.msc4140.delay={round(seconds * 1000)}"
        try:
            answer = await self._queue.send(room, partial(self._ask, "PUT", path, {}))
        except Denied:
            return ""
        return id_at(answer, "delay_id")

    async def change_delayed(self, delay: str, action: Literal["restart", "cancel"]) -> None:
        path = f"unstable/org.matrix.msc4140/delayed_events/{quote(delay, safe='')}"
        await self._ask("POST", path, {"action": action})

    async def transports(self) -> list[Json]:
        try:
            answer = await self._ask("GET", "unstable/org.matrix.msc4143/rtc/transports")
        except Denied:
            return []
        return objects_at(answer, "rtc_transports")

    async def openid_token(self) -> Json:
        """Whoever holds it can learn whose it is, and can pose as them to other such services."""
        user = quote(self._client.user_id, safe="")
        return await self._ask("POST", f"v3/user/{user}/openid/request_token", {})

    async def _ask(self, method: str, path: str, body: Json | None = None) -> Json:
        request = method, f"/_matrix/client/{path}", None if body is None else Api.to_json(body)
        return await self._client.call(lambda _: request, seconds=_SECONDS, max_bytes=_MOST_BYTES)


def _path(room: RoomId, key: str) -> str:
    return f"v3/rooms/{quote(room, safe='')}/state/{MEMBER}/{quote(key, safe='')}"
