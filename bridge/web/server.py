"""The HTTP listener."""

from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from aiohttp import web

from bridge.relay.accounts.running import Accounts
from bridge.store import Database, StoreUnavailable
from bridge.web import screens
from bridge.web.health import Health
from bridge.web.link import LinkPage, guess_language

_LARGEST_FORM = 16 * 1024
_LINKS = ("/link", "/link/{ticket}{slash:/?}", "/link/{anything:.*}")


class ListenError(Exception):
    pass


class Routes:
    """They answer from the start, and all the while that the database is away."""

    def __init__(self, health: Health) -> None:
        self.health = health
        self._link_page: LinkPage | None = None

    def all(self) -> list[web.RouteDef]:
        return [
            *self.health.routes(),
            *(web.route(method, path, self._link) for method in ("GET", "POST") for path in _LINKS),
        ]

    @contextmanager
    def backed_by(self, database: Database, accounts: Accounts, page: LinkPage) -> Iterator[None]:
        self.health.parts, self._link_page = (database, accounts), page
        try:
            yield
        finally:
            self.health.parts = self._link_page = None

    async def _link(self, request: web.Request) -> web.Response:
        with suppress(StoreUnavailable):
            if self._link_page:
                return await self._link_page.handle(request)
        return screens.unavailable().response(guess_language(request))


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
