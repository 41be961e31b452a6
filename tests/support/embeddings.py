"""A server for embeddings, on loopback, to which each line of `TOPICS` means one thing."""

import asyncio
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer

TOPICS = [("parking", "停车"), ("invoice", "发票"), ("holiday", "放假")]


class EmbeddingsServer:
    def __init__(self):
        self.url, self.texts, self.keys = "", [], set()
        self.answer = None
        """A function that gives a response instead of the right one."""
        self.is_open = asyncio.Event()
        self.is_open.set()

    async def embed(self, request):
        texts = (await request.json())["input"]
        self.texts += texts
        self.keys.add(request.headers.get("Authorization"))
        await self.is_open.wait()
        if self.answer:
            return self.answer()
        data = [{"index": at, "embedding": _vector(text)} for at, text in enumerate(texts)]
        return web.json_response({"data": data[::-1]})


def _vector(text):
    return [0.5 if any(word in text for word in topic) else -0.5 for topic in TOPICS]


@asynccontextmanager
async def embeddings_server():
    server, app = EmbeddingsServer(), web.Application()
    app.router.add_post("/v1/embeddings", server.embed)
    async with TestServer(app, host="127.0.0.1") as running:
        server.url = str(running.make_url("/v1"))
        yield server
        server.is_open.set()
