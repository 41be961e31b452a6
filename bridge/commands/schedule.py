"""When the companion answers, and the owner's time zone, which is never guessed."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from bridge.commands.meanings import unreadable, which
from bridge.commands.request import Refusal, Request
from bridge.core.hours import hours_meant, is_within, next_change
from bridge.core.lanes import DigestLane
from bridge.core.numerals import plain, without_filler
from bridge.core.periods import needs_zone, periods_meant
from bridge.core.rules import Mode, Rules
from bridge.core.syntax import parse_switch
from bridge.core.zones import is_seasonal_offset, zones_meant
from bridge.matrix.errors import MatrixError
from bridge.texts import Phrase, lines
from bridge.texts.times import hours_phrase, moment_phrase, period_phrase

_PROFILE_SECONDS = 5
"""The profile may be on another server, and the owner's later commands wait behind this one."""
_ALWAYS = (
    *("always", "all", "none", "24/7", "any time", "anytime", "all the time"),
    *("总是", "全天", "不限", "随时", "一直"),
)
_BACK = ("back", "i'm back", "cancel", "end", "回来了", "我回来了", "结束", "取消", "关闭")


async def hours(request: Request) -> Phrase:
    rules, text = request.owner.rules, request.argument
    if text:
        is_lifted = parse_switch(request.words) is False or without_filler(plain(text)) in _ALWAYS
        meanings = [()] if is_lifted else hours_meant(text)
        if not meanings:
            raise Refusal(Phrase("hours.usage"))
        if len(meanings) > 1:
            raise Refusal(which(request, "hours", list(map(hours_phrase, meanings))))
        if spans := meanings[0]:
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
    text, now = request.argument, request.now
    if parse_switch(request.words) is False or plain(text) in _BACK:
        return await _come_back(request)
    if needs_zone(text, now) and not await learn_zone(request):
        raise Refusal(Phrase("timezone.needed"))
    owner, rules = request.owner, request.owner.rules
    periods = periods_meant(text, now, rules.zone)
    if not periods:
        raise Refusal(lines(*([unreadable(text)] if text else []), Phrase("away.usage")))
    if len(periods) > 1:
        raise Refusal(which(request, "away", [period_phrase(each, rules.zone) for each in periods]))
    period = periods[0]
    await request.save(replace(rules, away_from=period.start, away_until=period.end))
    # The digest at its end also covers a time away that this one replaces, if that had begun.
    has_begun = owner.away_since and owner.away_since <= now
    since = owner.away_since if has_begun else max(period.start or now, now)
    tx = await request.transaction()
    await tx.owners.change(owner.id, away_since=since)
    tx.wake(DigestLane(owner.id))
    told = [Phrase("away.on", until=period_phrase(period, rules.zone))]
    if rules.away and now < rules.away.end and rules.away != period:
        told.append(Phrase("away.replaced", period=period_phrase(rules.away, rules.zone)))
    is_paused = rules.is_paused(None, max(period.start or now, now))
    if not owner.is_on or is_paused or rules.mode in (Mode.DRAFT, Mode.WATCH):
        told.append(Phrase("away.but_silent"))
    return lines(*told)


async def _come_back(request: Request) -> Phrase:
    owner, tx = request.owner, await request.transaction()
    await request.save(rules := replace(owner.rules, away_from=None, away_until=None))
    done = Phrase("away.off")
    if owner.rules.away and owner.away_since and request.now < owner.away_since:
        await tx.owners.change(owner.id, away_since=None)
        done = Phrase("away.cancelled", period=period_phrase(owner.rules.away, rules.zone))
    tx.wake(DigestLane(owner.id))
    return lines(done, *describe_hours(rules, request.now))


def describe_hours(rules: Rules, now: datetime) -> list[Phrase]:
    told = []
    if rules.away and now < rules.away.end:
        told.append(Phrase("away.on", until=period_phrase(rules.away, rules.zone)))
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
