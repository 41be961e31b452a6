"""The HTTP listener."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from aiohttp import web

_LARGEST_FORM = 16 * 1024


class ListenError(Exception):
    pass


@asynccontextmanager
async def serving(routes: Iterable[web.RouteDef], host: str, port: int) -> AsyncIterator[None]:
    application = web.Application(client_max_size=_LARGEST_FORM)
    application.add_routes(routes)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise ListenError(
                f"http.listen: cannot listen on {host}:{port} ({error.strerror}). "
                "Choose another address."
            ) from None
        yield
    finally:
        await runner.cleanup()
