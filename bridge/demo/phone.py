"""Bob's phone: a page that calls Alice, and then shows what the bot told her.

the page ─ offer ─► here ─ m.call.invite ─► Synapse ─► the bridge
    └────────────────────── WebRTC ─────────────────────┘
"""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.resources import files

from aiohttp import web

from bridge.core.wire import Json, text_at
from bridge.demo.ports import ReservedPort
from bridge.demo.rooms import Rooms
from bridge.demo.scene import NotSent, without_room_links
from bridge.tasks import stop

_RING_MILLISECONDS = 60_000


@asynccontextmanager
async def serving_phone(rooms: Rooms) -> AsyncIterator[str]:
    """Gives the page's address. Its path is a secret, so no other page can place a call."""
    path, page = f"/{secrets.token_urlsafe()}", (files(__package__) / "phone.html").read_bytes()

    async def show(_: web.Request) -> web.Response:
        return web.Response(body=page, content_type="text/html", charset="utf-8")

    async def call(request: web.Request) -> web.WebSocketResponse:
        await (socket := web.WebSocketResponse()).prepare(request)
        with suppress(NotSent, ConnectionError):
            await _Call(rooms, socket).run()
        return socket

    app, port = web.Application(), ReservedPort()
    app.add_routes([web.get(path, show), web.get(f"{path}/call", call)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port.number).start()
        yield f"http://127.0.0.1:{port.number}{path}"
    finally:
        await runner.cleanup()


class _Call:
    """The page sends its offer, and later one more message to hang up."""

    def __init__(self, rooms: Rooms, socket: web.WebSocketResponse) -> None:
        self._rooms, self._socket = rooms, socket
        self._ids = {"call_id": secrets.token_hex(), "party_id": "PAGE", "version": "1"}
        self._is_ended = False

    async def run(self) -> None:
        offer = {"type": "offer", "sdp": await self._socket.receive_str()}
        passing = [asyncio.create_task(each()) for each in (self._pass_signals, self._pass_notices)]
        try:
            await self._send("m.call.invite", {"offer": offer, "lifetime": _RING_MILLISECONDS})
            await self._socket.receive()
            if not self._is_ended:
                await self._send("m.call.hangup", {"reason": "user_hangup"})
            async for _ in self._socket:  # The transcript is still to come.
                pass
        finally:
            await stop(*passing)

    async def _pass_signals(self) -> None:
        answer = await self._gets("m.call.answer")
        await self._send("m.call.select_answer", {"selected_party_id": answer["party_id"]})
        await self._socket.send_json({"answer": text_at(answer, "answer", "sdp")})
        await self._gets("m.call.hangup")
        self._is_ended = True
        await self._socket.send_json({"ended": True})

    async def _pass_notices(self) -> None:
        shown = len(self._rooms.notices())
        async for _ in self._rooms.people.owner.syncs():
            for post in self._rooms.notices()[shown:]:
                shown += 1
                await self._socket.send_json({"notice": without_room_links(post.text)})

    async def _gets(self, kind: str) -> Json:
        bob = self._rooms.people.visitor
        key = (self._ids["call_id"], self._rooms.people.owner.id, kind)
        return await bob.until(lambda: bob.signals.get(key, {}), patience=None)

    async def _send(self, kind: str, fields: Json) -> None:
        await self._rooms.people.visitor.send(self._rooms.chat, kind, fields | self._ids)
