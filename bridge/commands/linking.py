"""Making the bridge one of the owner's own devices, and what it may answer there."""

from datetime import timedelta

import structlog

from bridge.commands.request import Refusal, Request, Services
from bridge.core.devices import LinkState, Trust, Verifying
from bridge.core.ids import UserId, server_of
from bridge.core.limits import MINUTE
from bridge.core.syntax import parse_switch
from bridge.core.tickets import LIFETIME
from bridge.matrix.errors import BadAddress, Denied, MatrixError
from bridge.matrix.login import DEVICE_PREFIX, Login, new_device
from bridge.relay.accounts.grants import Grants
from bridge.relay.accounts.linking import take_announcement
from bridge.texts import Link, Phrase, lines
from bridge.texts.times import duration_phrase
from bridge.web.link import link_url

log = structlog.get_logger()


async def link(request: Request) -> Phrase:
    owner = request.owner.id
    if await _is_linked(request):
        return await _progress(request) or lines(
            Phrase("link.already"), *await _verification_offer(request)
        )
    try:
        return await _begin(request, await request.services.homeservers.find(owner))
    except BadAddress as error:
        if server_of(owner) != server_of(request.services.bot.user):
            refusal = Phrase("link.barred_server", server=server_of(owner), cause=str(error))
        else:
            refusal = Phrase("link.unreachable", cause=str(error))
    except MatrixError as error:
        refusal = Phrase("link.unreachable", cause=str(error))
    raise Refusal(refusal)


async def unlink(request: Request) -> Phrase:
    strays = await stray_devices(request.services, request.sender)
    async with request.services.database.transaction() as tx:
        has_code = await tx.accounts.grant(request.sender) is not None
    if not (has_code or await _is_linked(request)):
        raise Refusal(lines(Phrase("link.not_linked"), *strays))
    done = Phrase("link.code_withdrawn") if has_code else Phrase("link.undone")
    return lines(*await sign_out(request) or [done], *strays)


async def stray_devices(services: Services, person: UserId) -> list[Phrase]:
    """Name the devices that were linked after the backup from which the store was restored."""
    async with services.database.transaction() as tx:
        if not await tx.generation.restored_at():
            return []
        known = await tx.accounts.device(person)
    try:
        devices = await services.bot.devices_of(person)
    except MatrixError:
        return [Phrase("restore.devices_unknown")]
    strays = {each for each in devices if each.startswith(DEVICE_PREFIX)} - {known and known.id}
    return [Phrase("restore.devices", devices=", ".join(sorted(strays)))] if strays else []


async def sign_out(request: Request) -> list[Phrase]:
    """Delete the sender's linked device, if they have one, and its keys. Says what is left."""
    try:
        left = await request.services.unlinking.sign_out(request.sender)
    except MatrixError as error:
        raise Refusal(Phrase("link.unreachable", cause=str(error))) from None
    await request.services.unlinking.erase(await request.transaction(), request.sender)
    return [Phrase("link.device_left", device=left)] if left else []


async def verify(request: Request) -> Phrase | None:
    owner = request.owner
    if not await _is_linked(request):
        raise Refusal(Phrase("link.not_linked"))
    if progress := await _progress(request):
        return progress
    if not request.words:
        return lines(*await _verification_offer(request) or [Phrase("verify.unneeded")])
    is_match = parse_switch(request.words)
    if is_match is None:
        raise Refusal(Phrase("verify.usage"))
    step = Verifying.MATCH if is_match else Verifying.MISMATCH
    await (await request.transaction()).accounts.request_verification(owner.id, step)
    return None  # The device's own replica answers.


async def strangers(request: Request) -> Phrase:
    owner, is_on = request.owner, request.switch
    await (await request.transaction()).owners.change(owner.id, answers_strangers=is_on)
    return Phrase("strangers.on") if is_on else Phrase("strangers.off")


async def bridged(request: Request) -> Phrase:
    owner, is_on = request.owner, request.switch
    await (await request.transaction()).owners.change(owner.id, answers_bridged=is_on)
    return Phrase("bridged.on") if is_on else Phrase("bridged.off")


async def _begin(request: Request, login: Login) -> Phrase:
    """Take the way that asks least of the owner."""
    services, access = request.services, Phrase("link.access")
    if login.has_appservice and await _link_by_appservice(request, login):
        await services.links.first_sync(request.sender)
        return lines(*filter(None, [await _progress(request)]), access)
    grants = Grants(services.config, services.database, services.links)
    if grant := await grants.begin(request.sender, login):
        url, expiry = Link(grant.url, grant.url), _whole_minutes(grant.expires_at - request.now)
        return lines(access, Phrase("link.code", url=url, code=grant.user_code, expiry=expiry))
    return lines(access, await _page(request, "link.page"))


async def _link_by_appservice(request: Request, login: Login) -> bool:
    services = request.services
    async with services.database.transaction() as tx:
        await tx.locks.owner(request.sender)
        device = await tx.accounts.device(request.sender)
        if device is None:
            await tx.accounts.save_device(device := new_device(request.sender))
    try:
        return await services.links.link(await login.by_appservice(device))
    except Denied as error:
        log.error("matrix.appservice_token cannot sign an owner in", cause=str(error))
        return False


async def _progress(request: Request) -> Phrase | None:
    """How far a link has come, unless its owner has heard that it is made."""
    tx = await request.transaction()
    if await tx.accounts.link_state(request.sender) is LinkState.FIRST_SYNC:
        return Phrase("link.begun")
    news = await take_announcement(tx, request.sender)
    return lines(*news) if news else None


def _whole_minutes(time: timedelta) -> Phrase:
    return duration_phrase(max(time // MINUTE, 1) * MINUTE)


async def _is_linked(request: Request) -> bool:
    async with request.services.database.transaction() as tx:
        return await tx.accounts.is_linked(request.sender)


async def _verification_offer(request: Request) -> list[Phrase]:
    """Ask the owner's clients to verify the device, if it needs that."""
    tx = await request.transaction()
    if await tx.accounts.trust(request.sender) is not Trust.UNSIGNED:
        return []
    await tx.accounts.request_verification(request.sender, Verifying.ASK)
    return [Phrase("verify.asked"), await _page(request, "verify.page")]


async def _page(request: Request, key: str) -> Phrase:
    config = request.services.config
    ticket = await (await request.transaction()).tickets.issue(request.sender, request.now)
    url = link_url(config, ticket)
    page = Phrase(key, url=Link(url, url), expiry=duration_phrase(LIFETIME))
    return page if config.http.public_url else lines(Phrase("link.page_is_local"), page)
