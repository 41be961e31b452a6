"""The link page, where an owner signs the bridge in, and may then sign its device.

    ticket ─► password or single sign-on ─► a new ticket ─► recovery key, if one is needed ─► done

Opening an address uses nothing up, since chat clients fetch previews. Success does.
"""

import asyncio
from collections.abc import Awaitable
from urllib.parse import urlencode, urlsplit

from aiohttp import web

from bridge.config import Config
from bridge.config.values import is_safe_for_passwords
from bridge.core.devices import Device, Trust, Verifying
from bridge.core.ids import UserId
from bridge.matrix.crypto.recovery import RecoveryError
from bridge.matrix.errors import Denied, MatrixError
from bridge.matrix.homeservers import Homeservers
from bridge.matrix.login import new_device
from bridge.relay import notices
from bridge.relay.accounts.linking import Links
from bridge.store import Database
from bridge.texts import Phrase, lines
from bridge.web.pages import Page, redirect

_NEEDS_TLS = (
    "This page takes a password, so it is not served over plain http to another machine. "
    "The operator can put it behind TLS, and set http.public_url.\n"
)


def link_url(config: Config, ticket: str) -> str:
    own = f"http://{config.http.listen}"
    if not is_safe_for_passwords(own):  # Another machine then needs a tunnel, or a public_url.
        own = f"http://localhost:{config.http.port}"
    base = config.http.public_url or own
    return f"{base.removesuffix('/link')}/link/{ticket}"


class LinkPage:
    def __init__(
        self, config: Config, database: Database, homeservers: Homeservers, links: Links
    ) -> None:
        self._config, self._database, self._homeservers = config, database, homeservers
        self._links = links
        self._under_way: dict[str, asyncio.Future[str]] = {}
        """For each ticket with a sign-in in progress, the ticket to which that leads."""

    async def handle(self, request: web.Request) -> web.Response:
        if not _has_come_safely(request, self._config.http.public_url):
            return web.Response(status=403, text=_NEEDS_TLS)
        ticket, form = request.match_info.get("ticket", ""), await _form(request)
        # A form posts to its page's address, which may still hold a spent login token.
        login_token = request.query.get("loginToken") if request.method == "GET" else None
        async with self._database.transaction() as tx:
            owner = await tx.tickets.holder(ticket, tx.now)
            is_linked = owner is not None and await tx.accounts.is_linked(owner)
            if owner and (form or login_token):  # Counted first, so that a flood gains nothing.
                await tx.tickets.count_attempt(owner)
        if owner is None:
            return await self._expired(owner)
        if ticket in self._under_way:  # After a second tap, a browser shows the second answer.
            return redirect(await asyncio.shield(self._under_way[ticket]))
        try:
            if is_linked:
                return await self._sign_device(owner, ticket, form.get("recovery_key", ""))
            login, device = await self._homeservers.find(owner), new_device(owner)
            if login_token:
                attempt = login.by_login_token(device, login_token)
            elif password := form.get("password"):
                attempt = login.by_password(device, password, expiring=True)
            else:
                return await self._sign_in_form(owner, ticket)
            return await self._sign_in_once(owner, ticket, attempt)
        except MatrixError as error:
            trouble = Phrase("link.unreachable", cause=str(error))
            page = await self._page(owner, Phrase("page.title"))
            return page.problem(trouble, 503).response()

    async def _sign_in_form(
        self, owner: UserId, ticket: str, problem: Phrase | None = None
    ) -> web.Response:
        if problem and await self._is_spent(ticket):
            return await self._expired(owner)
        login = await self._homeservers.find(owner)
        ways = await login.flows()
        page = (await self._page(owner, Phrase("page.title"))).problem(problem, 403)
        page.text(Phrase("page.purpose", owner=owner)).text(Phrase("link.access"), "note")
        if "m.login.sso" in ways and (homeserver := login.server.sign_on_url):
            query = urlencode({"redirectUrl": link_url(self._config, ticket)})
            url = f"{homeserver}/_matrix/client/v3/login/sso/redirect?{query}"
            page.button(Phrase("page.sso"), url)
        if "m.login.password" in ways:
            label, hint = Phrase("page.password"), Phrase("page.password_note")
            page.secret_form("password", label, hint, Phrase("page.link"), "current-password")
        return page.response()

    async def _sign_in_once(
        self, owner: UserId, ticket: str, attempt: Awaitable[Device]
    ) -> web.Response:
        self._under_way[ticket], following = asyncio.Future(), ticket
        try:
            response = await self._sign_in(owner, ticket, attempt)
            following = response.headers.get("Location", ticket)
            return response
        finally:
            self._under_way.pop(ticket).set_result(following)

    async def _sign_in(
        self, owner: UserId, ticket: str, attempt: Awaitable[Device]
    ) -> web.Response:
        try:
            device = await attempt
        except Denied:
            return await self._sign_in_form(owner, ticket, Phrase("page.refused"))
        if device.user != owner:
            await self._homeservers.of(device).sign_out(device)
            stranger = Phrase("page.someone_else", who=device.user, owner=owner)
            return await self._sign_in_form(owner, ticket, stranger)
        if not await self._links.link(device):
            return redirect(ticket)
        async with self._database.transaction() as tx:
            if is_asked := await tx.accounts.trust(owner) is Trust.UNSIGNED:
                await tx.accounts.request_verification(owner, Verifying.ASK)
            news = [Phrase("link.done"), *([Phrase("verify.asked")] if is_asked else [])]
            await notices.tell(tx, owner, lines(*news))
            return redirect(await tx.tickets.issue(owner, tx.now))

    async def _sign_device(self, owner: UserId, ticket: str, recovery_key: str) -> web.Response:
        identity, problem = await self._links.identity(owner), None
        is_unsigned = (await identity.published()).trust is Trust.UNSIGNED
        if recovery_key and is_unsigned:
            try:
                await identity.sign_with_recovery_key(recovery_key)
                is_unsigned = False
            except RecoveryError as error:
                problem = Phrase(f"recovery.{error.fault}")
        if problem and await self._is_spent(ticket):
            return await self._expired(owner)
        if is_unsigned:
            page = await self._page(owner, Phrase("page.verify_title"))
            page.problem(problem).text(Phrase("page.verify"))
            label, hint = Phrase("page.recovery_key"), Phrase("page.recovery_note")
            page.secret_form("recovery_key", label, hint, Phrase("page.sign"), "off")
            return page.response()
        async with self._database.transaction() as tx:
            await tx.tickets.revoke(owner)
        page = await self._page(owner, Phrase("page.done_title"))
        return page.text(Phrase("page.done")).response()

    async def _expired(self, owner: UserId | None) -> web.Response:
        page = await self._page(owner, Phrase("page.expired_title"))
        return page.problem(Phrase("page.expired"), 404).response()

    async def _page(self, owner: UserId | None, title: Phrase) -> Page:
        async with self._database.transaction() as tx:
            return Page(title, await tx.language_of(owner))

    async def _is_spent(self, ticket: str) -> bool:
        """After the last attempt, another form would only take a secret for nothing."""
        async with self._database.transaction() as tx:
            return await tx.tickets.holder(ticket, tx.now) is None


def _has_come_safely(request: web.Request, public_url: str | None) -> bool:
    """Judged by the address in the browser: in a container, even the host is a remote peer."""
    if public_url and urlsplit(public_url).scheme == "https":
        return True  # Every link names that address, and its proxy may send any Host.
    return is_safe_for_passwords(f"http://{request.host}")


async def _form(request: web.Request) -> dict[str, str]:
    if request.content_type != "application/x-www-form-urlencoded":
        return {}
    try:
        return {name: str(value) for name, value in (await request.post()).items()}
    except (ValueError, LookupError):  # Bad bytes, or an unknown charset.
        return {}
