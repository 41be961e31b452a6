"""A person at a plain Matrix client, which holds no keys, for tests to act through."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self, TypeVar
from uuid import uuid4

import httpx

from bridge.core.ids import EventId, RoomId, UserId

Json = dict[str, Any]
Found = TypeVar("Found")

_PATIENCE_SECONDS = 40.0


class Person:
    """Signed in and syncing within an `async with` block. It joins whatever it is invited to."""

    def __init__(self, homeserver: str, user: UserId, password: str) -> None:
        self.id = user
        self._homeserver = homeserver
        self.password = password
        self.timelines: dict[RoomId, list[Json]] = defaultdict(list)
        self.typing: dict[RoomId, list[str]] = defaultdict(list)
        self.accepts_invitations = True
        self._http = httpx.AsyncClient(
            base_url=f"{homeserver}/_matrix/client/v3", timeout=60, trust_env=False
        )
        self._changed = asyncio.Condition()

    async def __aenter__(self) -> Self:
        identifier = {"type": "m.id.user", "user": self.id}
        login = {"type": "m.login.password", "identifier": identifier, "password": self.password}
        token = (await self.call("POST", "/login", login))["access_token"]
        self._http.headers["Authorization"] = f"Bearer {token}"
        self._syncing = asyncio.create_task(self._sync())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._syncing.cancel()
        await asyncio.wait([self._syncing])
        await self._http.aclose()

    async def call(self, method: str, path: str, body: Json | None = None, **query: Any) -> Json:
        response = await self._http.request(method, path, json=body, params=query)
        answer: Json = response.raise_for_status().json()
        return answer

    async def open_room(self, *invited: UserId, **options: Any) -> RoomId:
        body = {"preset": "trusted_private_chat", "is_direct": True, "invite": invited} | options
        return RoomId((await self.call("POST", "/createRoom", body))["room_id"])

    async def invite(self, room: RoomId, user: UserId) -> None:
        await self.call("POST", f"/rooms/{room}/invite", {"user_id": user})

    async def say(self, room: RoomId, text: str, **content: Any) -> EventId:
        return await self.send(
            room, "m.room.message", {"msgtype": "m.text", "body": text} | content
        )

    async def send(self, room: RoomId, kind: str, content: Json) -> EventId:
        answer = await self.call("PUT", f"/rooms/{room}/send/{kind}/{uuid4().hex}", content)
        return EventId(answer["event_id"])

    async def upload(self, data: bytes) -> str:
        response = await self._http.post(
            f"{self._homeserver}/_matrix/media/v3/upload", content=data
        )
        return str(response.raise_for_status().json()["content_uri"])

    async def download(self, address: str) -> bytes:
        path = f"/_matrix/client/v1/media/download/{address.removeprefix('mxc://')}"
        return (await self._http.get(self._homeserver + path)).raise_for_status().content

    def heard(self, sender: UserId, room: RoomId | None = None) -> list[Json]:
        """The messages seen from a sender, in one room or in all."""
        return [
            event
            for each in ([room] if room else list(self.timelines))
            for event in self.timelines[each]
            if (event["type"], event["sender"]) == ("m.room.message", sender) and event["content"]
        ]

    def members(self, room: RoomId) -> set[UserId]:
        memberships = {
            event["state_key"]: event["content"]["membership"]
            for event in self.timelines[room]
            if event["type"] == "m.room.member"
        }
        return {user for user, membership in memberships.items() if membership == "join"}

    async def until(
        self, condition: Callable[[], Found], patience: float | None = _PATIENCE_SECONDS
    ) -> Found:
        """Wait until what this person has seen makes the condition true."""
        async with asyncio.timeout(patience), self._changed:
            return await self._changed.wait_for(condition)

    async def _sync(self) -> None:
        query: Json = {"filter": '{"room":{"timeline":{"limit":1000}}}'}
        while True:
            try:
                answer = await self.call("GET", "/sync", **query)
            except httpx.TransportError:
                await asyncio.sleep(0.2)
                continue
            query |= {"since": answer["next_batch"], "timeout": 30_000}
            await self._take(answer.get("rooms", {}))
            async with self._changed:
                self._changed.notify_all()

    async def _join(self, room: RoomId) -> None:
        """Over federation, a join can be refused while the server is still fetching the room."""
        for _ in range(10):
            with suppress(httpx.TransportError):
                if (await self._http.post(f"/join/{room}", json={})).is_success:
                    return
            await asyncio.sleep(0.3)

    async def _take(self, rooms: Json) -> None:
        for room in rooms.get("invite", {}) if self.accepts_invitations else ():
            await self._join(room)
        for room, entry in rooms.get("join", {}).items():
            seen = {event["event_id"] for event in self.timelines[room]}
            events = entry.get("state", {}).get("events", []) + entry["timeline"]["events"]
            self.timelines[room] += [
                event | {"room_id": room} for event in events if event["event_id"] not in seen
            ]
            for event in entry.get("ephemeral", {}).get("events", []):
                if event["type"] == "m.typing":
                    self.typing[room] = event["content"]["user_ids"]
