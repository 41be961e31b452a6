"""Synapse and the stand-in behind one address, as a reverse proxy would have them."""

import asyncio
import threading
from contextlib import AsyncExitStack, ExitStack

import aiohttp
from aiohttp import web
from yarl import URL

from bridge.demo.homeserver import Homeserver
from bridge.demo.ports import ReservedPort
from tests.support.mas.compat import Compat
from tests.support.mas.oauth import OAuth
from tests.support.mas.state import Mas


class Front:
    """Serves the stand-in's paths, and passes the others to Synapse."""

    def __init__(self, mas):
        self._mas = mas
        self._stack = AsyncExitStack()

    async def start(self, port):
        self._http = await self._stack.enter_async_context(
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0, force_close=True))
        )
        app = web.Application(middlewares=[self._route], client_max_size=64 * 2**20)
        app.add_routes([*OAuth(self._mas).routes(), *Compat(self._mas).routes()])
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        self._stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", port).start()

    async def stop(self):
        await self._stack.aclose()

    @web.middleware
    async def _route(self, request, handler):
        if request.match_info.http_exception:
            return await self._forward(request)
        self._mas.requests.append(request.path)
        faults = (f for f in self._mas.faults if f.fragment in request.path and f.times > 0)
        if not (fault := next(faults, None)):
            return await handler(request)
        fault.times -= 1
        if fault.after_effect:
            await handler(request)
        return _from_nginx(fault.status)

    async def _forward(self, request):
        headers = {
            k: v for k, v in request.headers.items() if k in ("Authorization", "Content-Type")
        }
        # Synapse remembers what it was told of a token for two minutes, and cannot be made to
        # forget. A suffix, which introspection ignores, makes it ask again after a forced expiry.
        if headers.get("Authorization", "").removeprefix("Bearer ") in self._mas.by_access:
            headers["Authorization"] += f"~{self._mas.generation}"
        url = URL(self._mas.synapse_url + request.raw_path, encoded=True)
        try:
            async with self._http.request(
                request.method, url, headers=headers, data=await request.read()
            ) as answer:
                body = await answer.read()
        except aiohttp.ClientError:
            return _from_nginx(502)
        return web.Response(status=answer.status, body=body, content_type=answer.content_type)


def _from_nginx(status):
    return web.Response(status=status, text=f"<h1>{status}</h1>", content_type="text/html")


class DelegatedHomeserver:
    """Runs within a `with` block. The front has a thread of its own, so it outlives a test."""

    def __init__(self, directory, server_name="localhost", overrides=None, make=Homeserver):
        self.server_name = server_name
        self._port = ReservedPort()
        self.url = f"http://127.0.0.1:{self._port.number}"
        self.mas = Mas(self.url, server_name)
        delegated = {
            "public_baseurl": self.url,
            "registration_shared_secret": None,
            "matrix_authentication_service": {
                "enabled": True,
                "endpoint": self.url,
                "secret": self.mas.secret,
            },
        }
        self.synapse = make(directory, server_name, delegated | dict(overrides or {}))
        self.mas.synapse_url = self.synapse.url
        self.start, self.stop = self.synapse.start, self.synapse.stop

    def __enter__(self):
        with ExitStack() as stack:
            loop, front = asyncio.new_event_loop(), Front(self.mas)
            stack.callback(loop.close)
            thread = threading.Thread(target=loop.run_forever, daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(loop.call_soon_threadsafe, loop.stop)
            asyncio.run_coroutine_threadsafe(front.start(self._port.number), loop).result()
            stack.callback(lambda: asyncio.run_coroutine_threadsafe(front.stop(), loop).result())
            stack.enter_context(self.synapse)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def register(self, localpart, password, display_name=None):
        user = f"@{localpart}:{self.server_name}"
        self.mas.tell_synapse("provision_user", user, set_displayname=display_name)
        self.mas.passwords[user] = password
        return user
