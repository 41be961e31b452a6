"""Making the bridge one of the owner's own devices, and what it may answer there."""

import structlog

from bridge.commands.request import Refusal, Request, Services
from bridge.core.devices import Trust, Verifying
from bridge.core.ids import UserId, server_of
from bridge.core.syntax import parse_switch
from bridge.core.tickets import LIFETIME
from bridge.matrix.errors import BadAddress, Denied, MatrixError
from bridge.matrix.login import DEVICE_PREFIX, Login, new_device
from bridge.texts import Link, Phrase, lines
from bridge.texts.times import duration_phrase
from bridge.web.link import link_url

log = structlog.get_logger()


async def link(request: Request) -> Phrase:
    owner, services = request.owner, request.services
    if await _is_linked(request):
        return lines(Phrase("link.already"), *await _verification_offer(request))
    try:
        login = await services.homeservers.find(owner.id)
    except BadAddress as error:
        server = server_of(owner.id)
        raise Refusal(Phrase("link.barred_server", server=server, cause=str(error))) from None
    except MatrixError as error:
        raise Refusal(Phrase("link.unreachable", cause=str(error))) from None
    if login.has_appservice and await _link_by_appservice(request, login):
        offer = await _verification_offer(request)
        return lines(Phrase("link.done"), Phrase("link.access"), *offer)
    return lines(Phrase("link.access"), await _page(request, "link.page"))


async def unlink(request: Request) -> Phrase:
    strays = await stray_devices(request.services, request.sender)
    if not await _is_linked(request):
        raise Refusal(lines(Phrase("link.not_linked"), *strays))
    await sign_out(request)
    return lines(Phrase("link.undone"), *strays)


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


async def sign_out(request: Request) -> None:
    """Delete the sender's linked device, if they have one, and its keys."""
    try:
        await request.services.unlinking.sign_out(request.sender)
    except MatrixError as error:
        raise Refusal(Phrase("link.unreachable", cause=str(error))) from None
    await request.services.unlinking.erase(await request.transaction(), request.sender)


async def verify(request: Request) -> Phrase | None:
    owner = request.owner
    if not await _is_linked(request):
        raise Refusal(Phrase("link.not_linked"))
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


async def _link_by_appservice(request: Request, login: Login) -> bool:
    services = request.services
    async with services.database.transaction() as tx:
        device = await tx.accounts.device(request.sender) or new_device(request.sender)
        await tx.accounts.save_device(device)
    try:
        return await services.links.link(await login.by_appservice(device))
    except Denied as error:
        log.error("matrix.appservice_token cannot sign an owner in", cause=str(error))
        return False
    except MatrixError as error:
        raise Refusal(Phrase("link.unreachable", cause=str(error))) from None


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
    ticket = await (await request.transaction()).tickets.issue(request.sender, request.now)
    url = link_url(request.services.config, ticket)
    return Phrase(key, url=Link(url, url), expiry=duration_phrase(LIFETIME))
