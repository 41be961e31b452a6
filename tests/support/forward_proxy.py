"""An HTTP proxy as `HTTP_PROXY` names one: it forwards plain requests and tunnels the rest."""

import asyncio
from contextlib import closing, suppress
from urllib.parse import urlsplit


class ForwardProxy:
    def __init__(self, host="127.0.0.1"):
        self._host = host
        self.requests = []
        """The head of each request, as the proxy received it."""
        self._tasks = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, self._host, 0)
        self.url = f"http://{self._host}:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks)

    async def _serve(self, reader, writer):
        self._tasks.add(asyncio.current_task())
        with closing(writer), suppress(OSError, EOFError, asyncio.CancelledError):
            head = await reader.readuntil(b"\r\n\r\n")
            self.requests.append(head.decode())
            method, target, _ = head.decode().split(" ", 2)
            url = urlsplit(f"//{target}" if method == "CONNECT" else target)
            upstream_reader, upstream = await asyncio.open_connection(url.hostname, url.port)
            with closing(upstream):
                if method == "CONNECT":
                    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                else:  # One request for each connection, so that each is recorded.
                    head = head.replace(f"http://{url.netloc}".encode(), b"", 1)
                    upstream.write(head[:-2] + b"Connection: close\r\n\r\n")
                await asyncio.gather(_copy(reader, upstream), _copy(upstream_reader, writer))


async def _copy(reader, writer):
    with closing(writer):
        while data := await reader.read(65536):
            writer.write(data)
