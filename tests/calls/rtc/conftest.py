"""A JWT service and a LiveKit server's WebSocket, on loopback, that do as a test says."""

from contextlib import AsyncExitStack

import pytest
from aiohttp import web


class Service:
    def __init__(self):
        self.requests, self.bodies = [], []
        self.answer = None
        """A response to every request, instead of the usual."""
        self.messages = []
        """What the WebSocket sends before it echoes."""

    async def handle(self, request):
        self.requests.append(request)
        if self.answer:
            return await self.answer(request)
        if request.path.endswith("/sfu/get"):
            self.bodies.append(await request.json())
            return web.json_response({"url": f"ws://127.0.0.1:{self.port}", "jwt": f"{self.port}"})
        await (socket := web.WebSocketResponse()).prepare(request)
        for message in self.messages:
            await socket.send_bytes(message)
        async for message in socket:
            await socket.send_bytes(message.data)
        return socket


@pytest.fixture
async def serve():
    async with AsyncExitStack() as stack:

        async def serve(tls=None):
            service, app = Service(), web.Application()
            app.router.add_route("*", "/{path:.*}", service.handle)
            runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
            service.port = runner.addresses[0][1]
            service.url = f"http://127.0.0.1:{service.port}"
            return service

        yield serve


@pytest.fixture
async def service(serve):
    return await serve()
