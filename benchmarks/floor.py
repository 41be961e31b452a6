"""The floor: a bare nio bot with warm sessions. It stores nothing and checks nothing.

A visitor sees what they see of the bridge: typing, then a labelled reply in text and HTML.
Usage: python -m benchmarks.floor HOMESERVER USER PASSWORD POUCHY TOKEN plain|encrypted
"""

import asyncio
import hashlib
import html
import json
import logging
import sys
from typing import Any
from uuid import uuid4

import aiohttp
import nio
import uvloop
from nio.store import SqliteMemoryStore

_LABEL = "🤖 Momo, on behalf of its owner"
_NOTHING = {"not_types": ["*"]}
_FILTER = {
    "presence": _NOTHING,
    "account_data": _NOTHING,
    "room": {"ephemeral": _NOTHING, "account_data": _NOTHING, "timeline": {"limit": 50}},
}


class Floor:
    def __init__(
        self, matrix: nio.AsyncClient, pouchy: aiohttp.ClientSession, tasks: asyncio.TaskGroup
    ) -> None:
        self._matrix, self._pouchy, self._tasks = matrix, pouchy, tasks
        self._sessions: dict[str, str] = {}
        matrix.add_event_callback(self._on_invitation, nio.InviteMemberEvent)
        matrix.add_event_callback(self._on_message, nio.RoomMessageText)

    async def _on_invitation(self, room: Any, event: Any) -> None:
        if event.state_key == self._matrix.user_id:
            await self._matrix.join(room.room_id)

    async def _on_message(self, room: Any, event: Any) -> None:
        if event.sender != self._matrix.user_id:
            self._tasks.create_task(self._answer(room.room_id, event.sender, event.body))

    async def _answer(self, room: str, visitor: str, text: str) -> None:
        typing = self._tasks.create_task(self._matrix.room_typing(room, True))
        reply = await self._ask(await self._session(room, visitor), text)
        content = {
            "msgtype": "m.text",
            "body": f"{_LABEL}\n{reply}",
            "format": "org.matrix.custom.html",
            "formatted_body": f"<p>{_LABEL}</p><p>{html.escape(reply)}</p>",
            "m.mentions": {},
        }
        await self._matrix.room_send(
            room, "m.room.message", content, ignore_unverified_devices=True
        )
        await typing
        await self._matrix.room_typing(room, False)

    async def _session(self, room: str, visitor: str) -> str:
        if room not in self._sessions:
            digest = hashlib.sha256(visitor.encode()).hexdigest()[:48]
            body = {"surface": f"matrix:{room}", "visitor": {"id": digest}}
            async with self._pouchy.post("/api/companion/session", json=body) as response:
                self._sessions[room] = (await response.json())["session"]
        return self._sessions[room]

    async def _ask(self, session: str, text: str) -> str:
        body = {"text": text, "turnId": uuid4().hex, "stream": True}
        path = f"/api/companion/session/{session}/input"
        async with self._pouchy.post(path, json=body) as response:
            done = (await response.text()).rpartition("data: ")[2]
        return str(json.loads(done)["text"])


async def main(server: str, user: str, password: str, pouchy: str, token: str, mode: str) -> None:
    config = nio.AsyncClientConfig(store=SqliteMemoryStore, encryption_enabled=mode == "encrypted")
    matrix = nio.AsyncClient(server, user, config=config)
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as matrix.client_session,
        aiohttp.ClientSession(
            pouchy, headers=headers, connector=aiohttp.TCPConnector(limit=0)
        ) as backend,
        asyncio.TaskGroup() as tasks,
    ):
        await matrix.login(password)
        if matrix.should_upload_keys:
            await matrix.keys_upload()
        Floor(matrix, backend, tasks)
        stored = await matrix.upload_filter(**_FILTER)
        print("ready", flush=True)
        await matrix.sync_forever(30_000, stored.filter_id, set_presence="offline")


if __name__ == "__main__":
    logging.getLogger("nio").setLevel(logging.ERROR)
    uvloop.run(main(*sys.argv[1:]))
