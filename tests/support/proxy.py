"""A proxy in front of the real homeserver, which can fail on cue."""

import asyncio
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from yarl import URL

from bridge.demo.ports import ReservedPort


@dataclass
class Cue:
    fragment: str
    respond: object
    times: float
    after_effect: bool


async def hang():
    await asyncio.Future()


def error(status, errcode, headers=None, **fields):
    async def respond():
        return web.json_response({"errcode": errcode, **fields}, status=status, headers=headers)

    return respond


class Proxy:
    def __init__(self, upstream):
        self.upstream = upstream
        self.paths = []
        self.queries = []
        self.cues = []
        self.cued = 0
        self._lost = []
        self._dead_up_to = 0

    async def __aenter__(self):
        self._http = aiohttp.ClientSession()
        self._runner = web.ServerRunner(
            web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.1
        )
        await self._runner.setup()
        self._port = ReservedPort()
        await web.TCPSite(self._runner, "127.0.0.1", self._port.number).start()
        self.url = f"http://127.0.0.1:{self._port.number}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()
        await self._http.close()

    def on(self, fragment, respond, *, times=1, after_effect=False):
        """Answer requests whose path has the fragment, before or after the homeserver acts."""
        self.cues.append(Cue(fragment, respond, times, after_effect))

    def lose(self, fragment):
        """Never pass on an answer that has the fragment."""
        self._lost.append(fragment.encode())

    def leave_half_open(self):
        """Never answer the requests that are open now, as after a router's restart."""
        self._dead_up_to = len(self.paths)

    def heal(self):
        self.cues.clear()
        self._lost.clear()

    async def _handle(self, request):
        self.paths.append(request.path)
        self.queries.append((request.path, request.query))
        cue = next((c for c in self.cues if c.fragment in request.path and c.times > 0), None)
        if cue is None:
            number, answer = len(self.paths), await self._forward(request)
            is_lost = number <= self._dead_up_to or any(each in answer.body for each in self._lost)
            return await hang() if is_lost else answer
        cue.times -= 1
        if cue.after_effect:
            await self._forward(request)
        self.cued += 1
        return await cue.respond()

    async def _forward(self, request):
        headers = {
            k: v for k, v in request.headers.items() if k in ("Authorization", "Content-Type")
        }
        url = URL(self.upstream + request.raw_path, encoded=True)
        async with self._http.request(
            request.method, url, headers=headers, data=await request.read()
        ) as response:
            return web.Response(
                status=response.status, body=await response.read(), content_type="application/json"
            )
