"""Connecting a companion, and disconnecting it."""

import asyncio

from bridge.commands.linking import sign_out
from bridge.commands.request import Refusal, Request
from bridge.companions import errors
from bridge.companions.protocol import Companion, Grant
from bridge.core.backoff import backoff
from bridge.core.conversations import Owner
from bridge.core.ids import UserId
from bridge.core.tokens import find_token
from bridge.relay.notices import LEFT
from bridge.texts import Phrase, lines

_CHECK_ATTEMPTS = 3


async def login(request: Request) -> Phrase:
    services = request.services
    if not services.config.may_enrol(request.sender):
        raise Refusal(Phrase("command.not_allowed", user=request.sender))
    backend, token = _backend_and_token(request)
    try:
        grant = await _check(services.companions[backend], request.sender, token)
    except errors.CompanionError as error:
        raise Refusal(_explain(error)) from None

    tx = await request.transaction()
    await tx.owners.enrol(Owner(request.sender, backend, token, grant.can_pair))
    await tx.told.forget(request.sender, LEFT)
    if request.enrolment and request.enrolment.token != token:
        _dismiss(request)
    done = Phrase("login.done", bot=services.bot.user)
    return done if grant.can_pair else lines(done, Phrase("login.no_pairing"))


async def logout(request: Request) -> Phrase:
    # Not `request.owner`: someone whom the operator has since shut out may still erase their data.
    if request.enrolment is None:
        raise Refusal(Phrase("command.needs_login"))
    await sign_out(request)
    tx = await request.transaction()
    await tx.owners.remove(request.sender)
    await tx.upkeep.erase_owner(request.sender, request.now)
    _dismiss(request)
    return Phrase("logout.done")


def _backend_and_token(request: Request) -> tuple[str, str]:
    backends = {name.lower(): name for name in request.services.companions}
    backend, words = next(iter(backends.values())), request.words
    if words and words[0].lower() in backends:
        backend, words = backends[words[0].lower()], words[1:]
    elif len(words) > 1 and not find_token(words[0]) and words[0].lower() != "bearer":
        raise Refusal(Phrase("login.unknown_backend", backends=", ".join(backends.values())))
    token = find_token(" ".join(words))
    if token is None:
        raise Refusal(Phrase("login.usage"))
    return backend, token


async def _check(companion: Companion, owner: UserId, token: str) -> Grant:
    """Outlast a hiccup: the message with the token has been deleted, and is a bother to retype."""
    for failures in range(1, _CHECK_ATTEMPTS):
        try:
            return await companion.check(owner, token)
        except errors.Unavailable:
            await asyncio.sleep(backoff(failures))
    return await companion.check(owner, token)


def _explain(error: errors.CompanionError) -> Phrase:
    match error:
        case errors.NotPersonalToken():
            return Phrase("login.not_personal")
        case errors.MissingScopes():
            return Phrase("login.missing_scopes", scopes=", ".join(error.scopes))
        case errors.NotRepresentative():
            return Phrase("login.not_representative")
        case errors.QuotaSpent():
            return Phrase("login.quota_spent")
        case errors.Refused():
            return Phrase("login.bad_token")
        case errors.Redirected():
            return Phrase("login.redirected", target=error.target)
    return Phrase("login.unavailable", cause=str(error))


def _dismiss(request: Request) -> None:
    for companion in request.services.companions.values():
        companion.dismiss(request.sender)
