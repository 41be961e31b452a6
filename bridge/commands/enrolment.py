"""Connecting a companion, and disconnecting it."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace

from bridge.commands import first_run
from bridge.commands.backends import backends_for, describe_backends, house
from bridge.commands.forgetting import erase_at_backends
from bridge.commands.linking import sign_out, stray_devices
from bridge.commands.modes import describe_modes
from bridge.commands.pausing import describe_pause
from bridge.commands.request import Refusal, Request
from bridge.commands.schedule import learn_zone
from bridge.companions import errors
from bridge.companions.protocol import Companion, Grant, HasPortrait
from bridge.core.backoff import backoff
from bridge.core.conversations import Owner
from bridge.core.ids import UserId
from bridge.core.names import tidy_name
from bridge.core.rules import Mode, Rules
from bridge.core.tokens import find_token
from bridge.matrix.errors import MatrixError
from bridge.relay.accounts.admission import origin_for
from bridge.relay.erasing import erase_owner
from bridge.relay.notices import LEFT
from bridge.relay.turns.failures import with_reason
from bridge.texts import Phrase, Quotation, lines

_CHECK_ATTEMPTS = 3
_PLAIN_WORD = re.compile(r"[^\W\d_]{0,16}[?.,!]?")


async def login(request: Request) -> Phrase:
    services, before = request.services, request.enrolment
    backend, token = _backend_and_token(request)
    companion = services.companions[backend]
    try:
        with errors.reporting(backend):
            grant = await _check(companion, request.sender, token)
    except errors.CompanionError as error:
        is_operators = isinstance(error, errors.Misconfigured)  # `check` gives them the reason.
        why = _explain(error)
        raise Refusal(why if is_operators else with_reason(why, error)) from None
    name, picture = await _portrait(request, companion, token)

    owner = Owner(
        request.sender,
        backend,
        token,
        grant.can_pair,
        is_on=before.is_on if before else True,
        companion_name=name,
        portrait_url=picture,
        origin=origin_for(backend, services.config),
    )
    if before is None:
        owner = await _with_first_rules(request, owner)
    tx = await request.transaction()
    request.is_banned = await tx.bans.has(owner.id)  # The check above may have taken a minute.
    if request.is_banned:
        raise request.shut_out
    await tx.owners.enrol(owner)
    if before is None:
        await tx.owners.save_rules(owner.id, owner.rules)
    await tx.told.forget(request.sender, LEFT)
    if before and before.backend != backend:
        await tx.rooms.clear_checkpoints(request.sender)
    if before and (before.backend, before.token) != (backend, token):
        for each in services.companions.values():
            each.dismiss(request.sender)
    done = Phrase("login.done") if owner.is_on else Phrase("login.still_off")
    rules = (before or owner).rules
    told = [done, *_changes(before, owner), *describe_pause(rules, request.now)]
    if before is None and rules.mode is not Mode.AUTO:
        told += [*describe_modes(rules), Phrase("login.other_modes")]
    if owner.is_on:
        told.append(Phrase("login.next", bot=services.bot.user))
    if companion.abilities.takes_persona and rules.persona:  # It may now go to another server.
        told.append(Phrase("persona.now", text=Quotation(rules.persona)))
    elif companion.abilities.needs_token and not grant.can_pair:
        told.append(Phrase("login.no_pairing"))
    told += [*house(request), Phrase("login.give_notes")]
    if before is None:
        told.append(await first_run.begin(request))
    return lines(*told)


async def logout(request: Request) -> Phrase:
    # Not `request.owner`: someone whom the operator has since shut out may still erase their data.
    if request.enrolment is None:
        raise Refusal(Phrase("command.needs_login"))
    remains = await erase_at_backends(request, request.enrolment, None)
    remains += await stray_devices(request.services, request.sender)
    remains += await sign_out(request)
    remains += await erase_owner(await request.transaction(), request.sender)
    return lines(Phrase("logout.done"), *remains)


def login_holds_a_key(request: Request) -> bool:
    """A plain word is no key by itself, nor after the name of a backend that takes none."""
    words, services = request.words, request.services
    companions = {name.lower(): each for name, each in services.companions.items()}
    named = companions.get(words[0].lower()) if words else None
    rest = words[1:] if named else words
    if named.abilities.takes_token if named else len(rest) > 1:
        return bool(rest)
    keys = services.keys(request.enrolment)
    return any(keys.are_in(word) or not _PLAIN_WORD.fullmatch(word) for word in rest)


async def _with_first_rules(request: Request, owner: Owner) -> Owner:
    """The operator's defaults. A zone in the owner's own profile comes before theirs."""
    defaults, request.enrolment = request.services.config.new_owners, owner
    await learn_zone(request)
    rules = Rules(mode=defaults.mode, timezone=request.owner.rules.timezone or defaults.timezone)
    request.enrolment = replace(owner, rules=rules)
    return request.enrolment


def _changes(before: Owner | None, after: Owner) -> list[Phrase]:
    if before and before.backend != after.backend:
        told = [Phrase("login.moved", backend=after.backend, former=before.backend)]
    else:
        told = [Phrase("login.backend", backend=after.backend)]
    if before and before.token not in ("", after.token):
        told.append(Phrase("login.token_erased"))
    return told


def _backend_and_token(request: Request) -> tuple[str, str]:
    names, companions = backends_for(request), request.services.companions
    words = [word for word in request.words if word.lower() != "bearer"]
    named = [name for name in names if words and name.lower() == words[0].lower()]
    rest = words[1:] if named else words
    pouchy_token = find_token(" ".join(rest))
    # A Pouchy token goes to no other kind of backend, and no other word is sent unless the
    # backend was named: it may be a mistyped name.
    fitting = [
        name
        for name in named or names
        if companions[name].abilities.needs_token or not pouchy_token
    ]
    if not fitting or (rest and not named and not find_token(rest[0])):
        raise Refusal(lines(Phrase("login.unknown_backend"), *describe_backends(request)))
    before = request.enrolment
    if before and not words and (before.backend, before.token) != (fitting[0], ""):
        question = Phrase("login.which", backend=before.backend)
        raise Refusal(lines(question, *describe_backends(request)))
    if rest and not companions[fitting[0]].abilities.takes_token:
        raise Refusal(Phrase("login.takes_no_token", backend=fitting[0]))
    if companions[fitting[0]].abilities.needs_token and not pouchy_token:
        raise Refusal(Phrase("login.usage"))
    token = pouchy_token or " ".join(rest)
    if not re.fullmatch(r"[!-~]{0,4096}", token):
        raise Refusal(Phrase("login.usage"))
    return fitting[0], token


async def _portrait(
    request: Request, companion: Companion, token: str
) -> tuple[str | None, str | None]:
    """The companion's name and the address of its picture. Neither is worth failing for."""
    name = picture = None
    with suppress(errors.CompanionError, MatrixError):
        if isinstance(companion, HasPortrait):
            portrait = await companion.portrait(token)
            name = tidy_name(portrait.name or "") or None
            if portrait.picture:
                picture = await request.services.bot.upload(portrait.picture)
    return name, picture


async def _check(companion: Companion, owner: UserId, token: str) -> Grant:
    """Retries a short outage, since the message with the token has been deleted."""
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
        case errors.Forbidden():
            return Phrase("companion.needs_owner")
        case errors.Misconfigured():
            return Phrase("login.misconfigured", cause=str(error))
        case errors.Redirected():
            return Phrase("login.redirected", target=error.target)
    return Phrase("login.unavailable", cause=str(error))
