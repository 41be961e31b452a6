"""When the companion answers, and the owner's time zone, which is never guessed."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from bridge.commands.request import Refusal, Request
from bridge.core.hours import is_within, next_change, parse_hours
from bridge.core.lanes import DigestLane
from bridge.core.moments import needs_zone, parse_end
from bridge.core.rules import Mode, Rules
from bridge.core.syntax import parse_switch
from bridge.core.zones import is_seasonal_offset, zones_meant
from bridge.matrix.errors import MatrixError
from bridge.texts import Phrase, lines
from bridge.texts.times import end_phrase, hours_phrase, moment_phrase

_PROFILE_SECONDS = 5
"""The profile may be on another server, and the owner's later commands wait behind this one."""


async def hours(request: Request) -> Phrase:
    rules, text = request.owner.rules, request.argument
    if text:
        is_always = text.lower() in ("always", "off", "all", "none", "24/7", "总是", "全天")
        spans = () if is_always else parse_hours(text)
        if spans is None:
            raise Refusal(Phrase("hours.usage"))
        if spans:
            await learn_zone(request)
        rules = replace(request.owner.rules, hours=spans)
        await request.save(rules)
    return lines(*describe_hours(rules, request.now))


async def timezone(request: Request) -> Phrase:
    if not request.words and not await learn_zone(request):
        return Phrase("timezone.unset")
    rules = request.owner.rules
    if request.words:
        rules = replace(rules, timezone=_zone(request.argument, request.now))
    await request.save(rules)
    (await request.transaction()).wake(DigestLane(request.sender))
    now = Phrase("timezone.now", moment=moment_phrase(request.now, rules.zone))
    return lines(now, *(describe_hours(rules, request.now) if rules.hours else []))


def _zone(text: str, now: datetime) -> str:
    if is_seasonal_offset(text, now.year):
        raise Refusal(Phrase("timezone.seasonal"))
    zones = zones_meant(text)
    if not zones:
        raise Refusal(Phrase("timezone.usage"))
    if len(zones) > 1:
        raise Refusal(Phrase("timezone.which", zones=", ".join(zones), first=zones[0]))
    return zones[0]


async def away(request: Request) -> Phrase:
    rules = request.owner.rules
    if parse_switch(request.words) is False or request.argument.lower() == "back":
        await request.save(rules := replace(rules, away_until=None))
        (await request.transaction()).wake(DigestLane(request.sender))
        return lines(Phrase("away.off"), *describe_hours(rules, request.now))
    text = request.argument
    if needs_zone(text, request.now) and not await learn_zone(request):
        raise Refusal(Phrase("timezone.needed"))
    rules = request.owner.rules
    end = parse_end(text, request.now, rules.zone)
    if end is None:
        raise Refusal(Phrase("away.usage"))
    await request.save(replace(rules, away_until=end))
    tx = await request.transaction()
    await tx.owners.change(request.sender, away_since=request.owner.away_since or request.now)
    tx.wake(DigestLane(request.sender))
    is_paused = rules.paused_until is not None and request.now < rules.paused_until
    is_silent = not request.owner.is_on or is_paused or rules.mode in (Mode.DRAFT, Mode.WATCH)
    done = Phrase("away.on", until=end_phrase(end, rules.zone))
    return lines(done, Phrase("away.but_silent")) if is_silent else done


def describe_hours(rules: Rules, now: datetime) -> list[Phrase]:
    told = []
    if rules.away_until and rules.is_away(now):
        told.append(Phrase("away.on", until=end_phrase(rules.away_until, rules.zone)))
    if not rules.hours:
        return [Phrase("hours.always"), *told]
    if rules.timezone is None:
        told.append(Phrase("hours.no_zone"))
    elif not rules.is_away(now) and (change := next_change(rules.hours, now, rules.zone)):
        moment = moment_phrase(change, rules.zone)
        if is_within(rules.hours, now, rules.zone):
            told.append(Phrase("hours.ends", moment=moment))
        else:
            told.append(Phrase("hours.begins", moment=moment))
    return [Phrase("hours.set", hours=hours_phrase(rules.hours)), *told]


async def learn_zone(request: Request) -> bool:
    """Whether the zone is known. Call it before the transaction, since it may read the profile.

    A zone from there goes into `request.owner.rules`, and is stored when those are saved.
    """
    owner = request.owner
    if owner.rules.timezone:
        return True
    with suppress(MatrixError, TimeoutError):
        async with asyncio.timeout(_PROFILE_SECONDS):
            zones = zones_meant(await request.services.bot.time_zone_of(owner.id))
        if len(zones) == 1:
            request.enrolment = replace(owner, rules=replace(owner.rules, timezone=zones[0]))
            return True
    return False
