"""Making the bridge one of the owner's own devices, and what it may answer there."""

import structlog

from bridge.commands.request import Refusal, Request
from bridge.core.durations import format_duration
from bridge.core.ids import server_of
from bridge.core.syntax import parse_switch
from bridge.matrix.doorway import new_device
from bridge.matrix.errors import Denied, MatrixError
from bridge.store.tickets import LIFETIME
from bridge.texts import Link, Phrase, lines
from bridge.web.link import link_url

log = structlog.get_logger()


async def link(request: Request) -> Phrase:
    owner, services = request.owner, request.services
    if server_of(owner.id) != server_of(services.bot.user):
        raise Refusal(Phrase("link.other_server", server=server_of(services.bot.user)))
    if services.accounts.get(owner.id):
        return lines(Phrase("link.already"), *await _verification_offer(request))
    if services.config.matrix.appservice_token and await _link_by_appservice(request):
        return lines(
            Phrase("link.done"), Phrase("link.access"), *await _verification_offer(request)
        )
    return lines(Phrase("link.access"), await _page(request, "link.page"))


async def unlink(request: Request) -> Phrase:
    if request.services.accounts.get(request.sender) is None:
        raise Refusal(Phrase("link.not_linked"))
    await sign_out(request)
    return Phrase("link.undone")


async def sign_out(request: Request) -> None:
    """Delete the sender's linked device, if they have one, and its keys."""
    try:
        await request.services.accounts.sign_out(request.sender)
    except MatrixError as error:
        raise Refusal(Phrase("link.unreachable", cause=str(error))) from None
    await request.services.accounts.erase(await request.transaction(), request.sender)


async def verify(request: Request) -> Phrase:
    account = request.services.accounts.get(request.owner.id)
    if account is None:
        raise Refusal(Phrase("link.not_linked"))
    if not request.words:
        return lines(*await _verification_offer(request) or [Phrase("verify.unneeded")])
    is_match = parse_switch(request.words)
    if is_match is None:
        raise Refusal(Phrase("verify.usage"))
    try:
        if not await account.connection.crypto.verification.answer(is_match=is_match):
            raise Refusal(Phrase("verify.nothing_shown"))
    except MatrixError as error:
        raise Refusal(Phrase("link.unreachable", cause=str(error))) from None
    return Phrase("verify.confirmed") if is_match else Phrase("verify.rejected")


async def strangers(request: Request) -> Phrase:
    owner, is_on = request.owner, request.switch
    await (await request.transaction()).owners.change(owner.id, answers_strangers=is_on)
    return Phrase("strangers.on") if is_on else Phrase("strangers.off")


async def bridged(request: Request) -> Phrase:
    owner, is_on = request.owner, request.switch
    await (await request.transaction()).owners.change(owner.id, answers_bridged=is_on)
    return Phrase("bridged.on") if is_on else Phrase("bridged.off")


async def _link_by_appservice(request: Request) -> bool:
    services = request.services
    async with services.database.transaction() as tx:
        device = await tx.accounts.device(request.sender) or new_device(request.sender)
        await tx.accounts.save_device(device)
    try:
        return await services.accounts.link(await services.doorway.by_appservice(device))
    except Denied as error:
        log.error("matrix.appservice_token cannot sign an owner in", cause=str(error))
        return False
    except MatrixError as error:
        raise Refusal(Phrase("link.unreachable", cause=str(error))) from None


async def _verification_offer(request: Request) -> list[Phrase]:
    """Ask the owner's clients to verify the device, if it needs that."""
    if await request.services.accounts.ask_for_verification(request.sender):
        return [Phrase("verify.asked"), await _page(request, "verify.page")]
    return []


async def _page(request: Request, key: str) -> Phrase:
    ticket = await (await request.transaction()).tickets.issue(request.sender, request.now)
    url = link_url(request.services.config, ticket)
    return Phrase(key, url=Link(url, url), expiry=format_duration(LIFETIME))
