"""Stopping and starting the answers: altogether, for a while, or whenever the owner writes."""

from dataclasses import replace
from datetime import datetime, timedelta

from bridge.commands.meanings import which
from bridge.commands.pause_arguments import UNTIL_RESUMED, Pause, pauses_meant, whom
from bridge.commands.people import conversations, is_known
from bridge.commands.request import Refusal, Request
from bridge.core.durations import parse_duration
from bridge.core.ids import UserId
from bridge.core.periods import Period
from bridge.core.reasons import Reason
from bridge.core.rooms import Role
from bridge.core.rules import Rules
from bridge.core.syntax import parse_switch
from bridge.core.time_words import looks_like_a_time
from bridge.relay.notices import LEFT, visitor_link
from bridge.relay.turns.failures import fault_phrase
from bridge.texts import Phrase, lines
from bridge.texts.times import duration_phrase, period_phrase


async def on(request: Request) -> Phrase:
    owner = request.owner
    # A quota comes back and a backend is mended; only a new token mends a token.
    lasting = owner.fault if owner.fault in (Reason.BAD_TOKEN, Reason.MISSING_SCOPE) else None
    tx = await request.transaction()
    await tx.owners.change(owner.id, is_on=True, fault=lasting)
    await tx.rooms.lift_pauses(owner.id, Reason.LOOP)
    await tx.told.forget(owner.id, LEFT)
    fault = owner.fault if lasting or owner.fault is Reason.BACKEND_MOVED else None
    told = [fault_phrase(fault)] if fault else []
    return lines(Phrase("switch.on"), *told, *describe_pause(owner.rules, request.now))


async def off(request: Request) -> Phrase:
    owner = request.owner
    tx = await request.transaction()
    await tx.owners.change(owner.id, is_on=False)
    return Phrase("switch.off")


async def pause(request: Request) -> Phrase:
    try:
        return await _pause_or_ask(request, await pauses_meant(request))
    except Refusal as refusal:
        if request.room.role is not Role.CONVERSATION:
            raise
        # The owner is not in the control room to see a refusal, and believes it has stopped.
        return lines(await _pause_at_once(request), refusal.phrase)


async def stop(request: Request) -> Phrase:
    """A pause that is never refused or put off: whatever follows the word, the answers stop."""
    try:
        meanings = await pauses_meant(request)
    except Refusal as refusal:
        is_a_time = looks_like_a_time(request.argument)
        return lines(await _pause_at_once(request), *([refusal.phrase] if is_a_time else []))
    if len(meanings) == 1 and meanings[0].has_begun(request.now):
        return await _pause(request, meanings[0])
    return await _hold_and_ask(request, meanings, held=meanings)


async def stop_for_unreadable(request: Request) -> Phrase:
    """What cannot be decrypted may have been an `!off`."""
    owner, unreadable = request.enrolment, Phrase("command.unreadable")
    if owner is None or not owner.is_on or not request.is_admitted:
        return unreadable
    return lines(unreadable, await _pause(request, Pause(None, UNTIL_RESUMED)))


async def _pause_or_ask(request: Request, meanings: list[Pause]) -> Phrase:
    if len(meanings) == 1:
        return await _pause(request, meanings[0])
    begun = [each for each in meanings if each.has_begun(request.now)]
    return await _hold_and_ask(request, meanings, held=begun)


async def _hold_and_ask(request: Request, meanings: list[Pause], held: list[Pause]) -> Phrase:
    """The question may never be read, so all that `held` names is paused now, to its last end."""
    ends = sorted(held, key=lambda each: (each.period or UNTIL_RESUMED).end)
    holds = {each.visitor: each.period and Period(each.period.end) for each in ends}
    told = [await _pause(request, *(Pause(*hold) for hold in holds.items()))] if holds else []
    if any(each.period is None for each in meanings):
        return lines(*told)  # It asks for the zone, without which no choice can be named.
    arguments = [_argument(each, request.owner.rules) for each in meanings]
    if len(meanings) > 1:
        told.append(which(request, "pause", arguments))
    else:
        told.append(Phrase("pause.began_now", argument=arguments[0]))
    if len(holds) > 1 or (holds and not all(each.has_begun(request.now) for each in meanings)):
        whose = "" if None in holds or len(holds) > 1 else f" {held[0].visitor}"
        told.append(Phrase("pause.resume_first", whose=whose))
    return lines(*told)


def _argument(meant: Pause, rules: Rules) -> Phrase | str:
    if meant.period in (None, UNTIL_RESUMED):
        return meant.visitor or "all"
    period = period_phrase(meant.period or UNTIL_RESUMED, rules.zone)
    return Phrase("time.for_whom", who=meant.visitor, period=period) if meant.visitor else period


async def _pause_at_once(request: Request) -> Phrase:
    """This chat, or from the control room all of them."""
    return await _pause(request, Pause(await whom(request, ""), UNTIL_RESUMED))


async def _pause(request: Request, *pauses: Pause) -> Phrase:
    rules, now, told = request.owner.rules, request.now, []
    for meant in pauses:
        period = meant.period or UNTIL_RESUMED  # To refuse would leave the companion answering.
        told.append(_describe(meant.visitor, period, rules))
        if (old := rules.pause_of(meant.visitor)) and now < old.end and old != period:
            if old.covers(now) and not period.covers(now):
                raise Refusal(Phrase("pause.under_way", period=period_phrase(old, rules.zone)))
            told.append(Phrase("pause.replaced", period=period_phrase(old, rules.zone)))
        rules = rules.with_pause(meant.visitor, period)
    await request.save(rules)
    has_ends = all(meant.period for meant in pauses)
    return lines(*told) if has_ends else lines(*told, Phrase("timezone.needed"))


async def resume(request: Request) -> Phrase:
    """Lift every kind of pause: the owner's own, a takeover, and a loop's.

    The one that ends a pause of all answers leaves each chat's own pause, which was another "no".
    """
    rules, now, visitor = request.owner.rules, request.now, await _whom_to_resume(request)
    kept = rules.paused_contacts(now) if rules.is_paused(None, now) and not visitor else []
    lifted = [visitor] if visitor else [None, *(who for who in rules.contacts if who not in kept)]
    changes = []
    for who in lifted:
        if (old := rules.pause_of(who)) and now < old.end:
            period = period_phrase(old, rules.zone)
            own = Phrase("resume.own", who=who, period=period) if who else None
            changes.append(own or Phrase("resume.everyone", period=period))
        rules = rules.with_pause(who, None)
    await request.save(rules)
    changes += await _hand_back(request, visitor)
    if visitor and rules.is_paused(visitor, now):
        return Phrase("resume.still_paused", who=visitor)
    done = Phrase("resume.one", who=visitor) if visitor else Phrase("resume.all")
    return lines(
        *([done, *changes] if changes else [Phrase("resume.nothing")]),
        *([Phrase("resume.others", people=", ".join(kept))] if kept else []),
        *([] if request.owner.is_on else [Phrase("status.off")]),
    )


async def _whom_to_resume(request: Request) -> UserId | None:
    text = request.argument
    try:
        visitor = await whom(request, text)
    except Refusal as refusal:
        if await is_known(request, [text]) or not looks_like_a_time(text):
            raise Refusal(lines(refusal.phrase, Phrase("pause.usage"))) from None
        raise Refusal(Phrase("resume.at_once")) from None
    if text and request.room.role is Role.CONVERSATION:
        raise Refusal(Phrase("resume.at_once"))
    return visitor


async def _hand_back(request: Request, visitor: UserId | None) -> list[Phrase]:
    """End takeovers and loops' pauses, and name the chats that had one."""
    tx, told = await request.transaction(), []
    for room in await conversations(request, visitor):
        end = room.takeover_ends(request.owner.rules.takeover)
        if room.pause:
            told.append(Phrase("resume.looping", who=visitor_link(room)))
        elif end and request.said.sent_at < end:
            told.append(Phrase("resume.taken_over", who=visitor_link(room)))
        if end and end == room.resumed_at:
            # An earlier `!resume` ended this takeover, which would else last until the present one.
            await tx.rooms.change(room, owner_wrote_at=end - request.owner.rules.takeover)
    # As of when it was typed: after an outage, more may have been written before and since.
    await tx.rooms.resume(request.sender, visitor, request.said.sent_at)
    await tx.told.forget(request.sender, LEFT)
    return told


async def takeover(request: Request) -> Phrase:
    rules = request.owner.rules
    if request.words:
        is_off = parse_switch(request.words) is False or request.words == ["0"]
        duration = timedelta() if is_off else parse_duration(request.argument)
        if duration is None:
            raise Refusal(Phrase("takeover.usage"))
        await request.save(rules := replace(rules, takeover=duration))
    return describe_takeover(rules)


def describe_takeover(rules: Rules) -> Phrase:
    if not rules.takeover:
        return Phrase("takeover.off")
    return Phrase("takeover.on", duration=duration_phrase(rules.takeover))


def describe_pause(rules: Rules, now: datetime, visitor: str | None = None) -> list[Phrase]:
    period = rules.pause_of(visitor)
    return [_describe(visitor, period, rules)] if period and now < period.end else []


def _describe(visitor: str | None, period: Period, rules: Rules) -> Phrase:
    until = period_phrase(period, rules.zone)
    if visitor:
        return Phrase("pause.one", who=visitor, until=until)
    return Phrase("pause.all", until=until)
