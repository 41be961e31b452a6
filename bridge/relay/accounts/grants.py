"""Linking by a code, which the owner approves on their own homeserver's page.

    begin ─► [ grant ] ─► poll ─► [ tokens ] ─► whoami ─► link          [ ] is in the store,
                           ▲─┘                                          so a restart goes on

The tokens are stored before anything else is asked, since a code can be exchanged only once.
"""

import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from urllib.parse import urlsplit

import structlog

from bridge.config import Config
from bridge.core.devices import Device, Grant, LinkState
from bridge.core.ids import UserId
from bridge.matrix.errors import BadAddress, Denied, MatrixError, Unreachable
from bridge.matrix.login import DEVICE_NAME, Login, new_device
from bridge.relay import notices
from bridge.relay.accounts.linking import Links
from bridge.store import Database, Transaction
from bridge.texts import Phrase

log = structlog.get_logger()

_TIME_TO_APPROVE = timedelta(minutes=2)
"""A code that has this long left is given again, so that asking twice spoils nothing."""
_SLOW_DOWN_SECONDS = 5
_DOMAIN = re.compile(r"[a-z0-9.-]+\.[a-z][a-z0-9-]*")


def home_page(config: Config) -> str:
    """How the bridge names itself on the consent page. MAS wants https and a domain."""
    host = urlsplit(config.http.public_url or "").hostname or ""
    return f"https://{host if _DOMAIN.fullmatch(host) else 'dailiao.invalid'}/"


@dataclass(frozen=True, slots=True)
class Grants:
    config: Config
    database: Database
    links: Links

    async def begin(self, owner: UserId, login: Login) -> Grant | None:
        """None if their homeserver gives us no code. Raises `Unreachable`."""
        async with self.database.transaction() as tx:
            earlier, grant = await tx.accounts.device(owner), await tx.accounts.grant(owner)
        if grant and grant.expires_at > tx.now + _TIME_TO_APPROVE:
            return grant
        device = Device(owner, (earlier or new_device(owner)).id, homeserver=login.server.stored_as)
        try:
            oauth = await login.oauth()
            if not (oauth and oauth.has_device_grant):
                return None
            client = await oauth.register(DEVICE_NAME, home_page(self.config))
            grant = await oauth.begin(client, device.id, self.database.clock())
        except (Denied, BadAddress) as error:
            log.warning("the homeserver gives no code", owner=owner, cause=str(error))
            return None
        async with self.database.transaction() as tx:
            await tx.locks.owner(owner)
            if not await tx.accounts.is_linked(owner):  # By the earlier code, just now.
                await tx.accounts.save_device(device)
                await tx.accounts.save_grant(owner, grant)
        return grant

    async def step(self, owner: UserId) -> datetime | None:
        async with self.database.transaction() as tx:
            device, grant = await tx.accounts.device(owner), await tx.accounts.grant(owner)
        if device is None or grant is None:
            return None
        if tx.now < grant.due_at:
            return grant.due_at
        login, interval = self.links.homeservers.of(device), grant.interval
        at_expiry = Phrase("link.code_expired")
        try:
            device = await self._tokens(login, device, grant)
            await self._finish(login, device, grant)
            return None
        except Unreachable as error:
            log.warning("a code could not be checked", owner=owner, cause=str(error))
            if device.access_token:
                at_expiry = _why(error, device)
            interval += _SLOW_DOWN_SECONDS
        except Denied as refusal:
            if str(refusal) == "slow_down":
                interval += _SLOW_DOWN_SECONDS
            elif str(refusal) != "authorization_pending":
                await self._give_up(owner, grant, _why(refusal, device))
                return None
        if tx.now >= grant.expires_at:
            await self._give_up(owner, grant, at_expiry)
            return None
        later = replace(grant, interval=interval, polled_at=self.database.clock())
        async with self.database.transaction() as tx:
            if await _is_current(tx, owner, grant):
                await tx.accounts.save_grant(owner, later)
        return later.due_at

    async def _tokens(self, login: Login, device: Device, grant: Grant) -> Device:
        if device.refresh_token:  # An earlier step got them, and they may have expired since.
            device = await login.refresh(device)
        elif not device.access_token:
            device = await login.by_grant(device, grant)
        async with self.database.transaction() as tx:
            if await _is_current(tx, device.user, grant):
                await tx.accounts.save_device(device)
        return device

    async def _finish(self, login: Login, device: Device, grant: Grant) -> None:
        owner = device.user
        try:
            approver = (await login.identified(device)).user
        except Denied:
            await login.sign_out(device)
            raise
        async with self.database.transaction() as tx:
            is_wanted = await _is_current(tx, owner, grant)
        if is_wanted and approver == owner:
            if await self.links.link(device):
                await self._tell_if_slow(owner)
        else:
            await login.sign_out(device)
            await self._give_up(
                owner, grant, Phrase("link.someone_else", who=approver, owner=owner)
            )

    async def _tell_if_slow(self, owner: UserId) -> None:
        await self.links.first_sync(owner)
        async with self.database.transaction() as tx:
            await tx.locks.owner(owner)
            if await tx.accounts.link_state(owner) is LinkState.FIRST_SYNC:
                await notices.answer(tx, owner, None, Phrase("link.begun"))

    async def _give_up(self, owner: UserId, grant: Grant, why: Phrase) -> None:
        async with self.database.transaction() as tx:
            if await _is_current(tx, owner, grant):
                await tx.accounts.remove(owner)
                await notices.tell(tx, owner, why)


async def _is_current(tx: Transaction, owner: UserId, grant: Grant) -> bool:
    """False once the owner has withdrawn it, asked for another, or linked in another way."""
    await tx.locks.owner(owner)
    return await tx.accounts.grant(owner) == grant


def _why(error: MatrixError, device: Device) -> Phrase:
    """If tokens were lost on the way, only the owner can end their session."""
    match str(error):
        case "access_denied":
            return Phrase("link.code_denied")
        case "expired_token":
            return Phrase("link.code_expired")
    return Phrase("link.code_failed", cause=str(error), device=device.id)
