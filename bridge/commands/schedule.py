"""When the companion answers."""

from dataclasses import replace
from datetime import datetime

from bridge.commands.request import Refusal, Request
from bridge.commands.zones import learn_zone
from bridge.core.hours import is_within, next_change, parse_hours
from bridge.core.lanes import DigestLane
from bridge.core.moments import needs_zone, parse_end
from bridge.core.rules import Mode, Rules
from bridge.core.syntax import parse_switch
from bridge.core.zones import is_seasonal_offset, zones_meant
from bridge.texts import Phrase, lines
from bridge.texts.times import end_phrase, hours_phrase, moment_phrase


async def hours(request: Request) -> Phrase:
    rules, text = request.owner.rules, " ".join(request.words)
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
        rules = replace(rules, timezone=_zone(" ".join(request.words), request.now))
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
    if parse_switch(request.words) is False or [w.lower() for w in request.words] == ["back"]:
        await request.save(rules := replace(rules, away_until=None))
        (await request.transaction()).wake(DigestLane(request.sender))
        return lines(Phrase("away.off"), *describe_hours(rules, request.now))
    text = " ".join(request.words)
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
    told = [
        Phrase("hours.set", hours=hours_phrase(rules.hours))
        if rules.hours
        else Phrase("hours.always")
    ]
    if rules.away_until and rules.is_away(now):
        told.append(Phrase("away.on", until=end_phrase(rules.away_until, rules.zone)))
    if rules.hours and rules.timezone is None:
        told.append(Phrase("hours.no_zone"))
    elif (
        not rules.is_away(now)
        and rules.hours
        and (change := next_change(rules.hours, now, rules.zone))
    ):
        moment = moment_phrase(change, rules.zone)
        is_on_duty = is_within(rules.hours, now, rules.zone)
        told.append(
            Phrase("hours.ends", moment=moment)
            if is_on_duty
            else Phrase("hours.begins", moment=moment)
        )
    return told
