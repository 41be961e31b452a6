"""The link page, where an owner signs the bridge in, and may then sign its device.

    password or single sign-on ─► first sync ─► recovery key, if one is needed ─► done

One address serves all the way. A form is answered with a redirect, and a visit only shows what the
store holds. So Reload, Back, a second tap and another replica all come to the same, true page.
"""

import asyncio
from contextlib import suppress
from urllib.parse import urlencode, urlsplit

from aiohttp import web

from bridge.config import Config
from bridge.config.values import is_safe_for_passwords
from bridge.core.devices import LinkState, Trust
from bridge.core.ids import UserId
from bridge.core.tickets import Outcome
from bridge.matrix.errors import MatrixError
from bridge.matrix.homeservers import Homeservers
from bridge.relay.accounts.linking import Links
from bridge.store import Database
from bridge.texts import LANGUAGES
from bridge.web import screens
from bridge.web.forms import read_submission
from bridge.web.pages import redirect
from bridge.web.submissions import Submissions

_LOOKUP_SECONDS = 10


def link_url(config: Config, ticket: str) -> str:
    own = f"http://{config.http.listen}"
    if not is_safe_for_passwords(own):  # Another machine then needs a tunnel, or a public_url.
        own = f"http://localhost:{config.http.port}"
    base = config.http.public_url or own
    return f"{base.removesuffix('/link')}/link/{ticket}"


def guess_language(request: web.Request, default: str = "en") -> str:
    """For an address whose owner is unknown: the one that it begins with, or the browser's."""
    tags = [
        request.match_info.get("ticket", ""),
        *request.headers.get("Accept-Language", "").split(","),
    ]
    wishes = (tag.partition(";")[0].partition("-")[0].strip().lower() for tag in tags)
    return next((each for each in wishes if each in LANGUAGES), default)


class LinkPage:
    def __init__(
        self, config: Config, database: Database, homeservers: Homeservers, links: Links
    ) -> None:
        self._config, self._database, self._homeservers = config, database, homeservers
        self._submissions = Submissions(database, homeservers, links)

    async def handle(self, request: web.Request) -> web.Response:
        language = guess_language(request, self._config.language)
        if not _has_come_safely(request, self._config.http.public_url):
            return screens.needs_tls().response(language)
        secret = request.match_info.get("ticket", "")
        if submission := await read_submission(request):
            await self._submissions.take(secret, submission)
        if secret and (submission or request.method == "POST"):
            # Relative, since a proxy may serve the page under any prefix.
            return redirect("./" if request.path.endswith("/") else f"./{request.rel_url.raw_name}")
        return await self._show(secret, language)

    async def _show(self, secret: str, language: str) -> web.Response:
        async with self._database.transaction() as tx:
            ticket = await tx.tickets.find(secret, tx.now)
            if ticket is None:
                return screens.expired().response(language)
            owner, result = ticket.owner, ticket.result
            language = await tx.language_of(owner)
            state, trust = await tx.accounts.link_state(owner), await tx.accounts.trust(owner)
        if result and result.outcome is Outcome.DEVICE_SIGNED:
            trust = Trust.SIGNED  # The store learns it only with the next sync.
        if not ticket.is_valid:
            page = screens.expired() if ticket.attempts_left else screens.used_up()
        elif state is LinkState.FIRST_SYNC:
            page = screens.first_sync()
        elif ticket.is_busy:
            page = screens.checking()
        elif state is not LinkState.LINKED:
            page = screens.sign_in(ticket, await self._ways(owner, secret))
        elif trust is Trust.UNSIGNED:
            page = screens.recovery_key(ticket)
        else:
            page = screens.done(is_verified=trust is Trust.SIGNED)
        return page.response(language)

    async def _ways(self, owner: UserId, secret: str) -> screens.Ways | None:
        """None if the homeserver does not say."""
        with suppress(MatrixError, TimeoutError):
            async with asyncio.timeout(_LOOKUP_SECONDS):
                login = await self._homeservers.find(owner)
                flows, server, sign_on = await login.flows(), login.server, None
            if "m.login.sso" in flows and server.sign_on_url:
                query = urlencode({"redirectUrl": link_url(self._config, secret)})
                sign_on = f"{server.sign_on_url}/_matrix/client/v3/login/sso/redirect?{query}"
            host = None if server.is_own else urlsplit(server.address).netloc
            return screens.Ways("m.login.password" in flows, sign_on, host)
        return None


def _has_come_safely(request: web.Request, public_url: str | None) -> bool:
    """Judged by the address in the browser: in a container, even the host is a remote peer."""
    if public_url and urlsplit(public_url).scheme == "https":
        return True  # Every link names that address, and its proxy may send any Host.
    return is_safe_for_passwords(f"http://{request.host}")
