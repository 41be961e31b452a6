"""Stopping and starting the answers: altogether, for a while, or whenever the owner writes."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from bridge.commands.people import EVERYONE, find_person, is_known
from bridge.commands.request import Refusal, Request
from bridge.commands.schedule import learn_zone
from bridge.core.durations import parse_duration
from bridge.core.hours import parse_day
from bridge.core.ids import UserId
from bridge.core.moments import FOREVER, names_an_end, needs_zone, parse_end
from bridge.core.reasons import Reason
from bridge.core.rooms import Role
from bridge.core.rules import Rules
from bridge.core.syntax import parse_switch
from bridge.relay.notices import LEFT
from bridge.relay.turns.failures import fault_phrase
from bridge.texts import Phrase, lines
from bridge.texts.times import duration_phrase, end_phrase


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
    words, end = await _split_off_end(request)
    rules = request.owner.rules
    if request.room.role is Role.CONTROL and await _is_a_name(request):
        words, end = request.words, FOREVER
    question = [] if end else [Phrase("timezone.needed")]
    end = end or FOREVER  # To refuse would leave the companion answering.
    visitor, until = await _whom(request, words), end_phrase(end, rules.zone)
    if visitor is None:
        await request.save(replace(rules, paused_until=end))
        return lines(Phrase("pause.all", until=until), *question)
    await request.save(rules.with_contact(visitor, paused_until=end))
    return lines(Phrase("pause.one", who=visitor, until=until), *question)


async def stop(request: Request) -> Phrase:
    """A pause that is never refused: whatever follows the word, the answers stop."""
    with suppress(Refusal):
        return await pause(request)
    return await _pause_all(request)


async def stop_for_unreadable(request: Request) -> Phrase:
    """What cannot be decrypted may have been an `!off`."""
    owner, unreadable = request.enrolment, Phrase("command.unreadable")
    if owner is None or not owner.is_on or not request.services.config.may_enrol(owner.id):
        return unreadable
    return lines(unreadable, await _pause_all(request))


async def _pause_all(request: Request) -> Phrase:
    rules = request.owner.rules
    await request.save(replace(rules, paused_until=FOREVER))
    return Phrase("pause.all", until=end_phrase(FOREVER, rules.zone))


async def resume(request: Request) -> Phrase:
    """Lift every kind of pause: the owner's own, a takeover, and a loop's.

    The one that ends a pause of all answers leaves each chat's own pause, which was another "no".
    """
    rules, visitor = request.owner.rules, await _whom(request, request.words)
    is_all_paused = describe_pause(rules, request.now)
    kept = list(rules.contact_pauses(request.now)) if is_all_paused and not visitor else []
    for pattern in [visitor] if visitor else rules.contacts.keys() - kept:
        rules = rules.with_contact(pattern, paused_until=None)
    rules = rules if visitor else replace(rules, paused_until=None)
    await request.save(rules)
    tx = await request.transaction()
    # As of when it was typed: after an outage, more may have been written before and since.
    await tx.rooms.resume(request.sender, visitor, request.said.sent_at)
    await tx.told.forget(request.sender, LEFT)
    if visitor and rules.is_paused(visitor, request.now):
        return Phrase("resume.still_paused", who=visitor)
    done = Phrase("resume.one", who=visitor) if visitor else Phrase("resume.all")
    done = Phrase("resume.others", people=", ".join(kept)) if kept else done
    return done if request.owner.is_on else lines(done, Phrase("status.off"))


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


async def recap(request: Request) -> Phrase:
    rules = request.owner.rules
    if request.words:
        await request.save(rules := replace(rules, recap=request.switch))
        if not rules.recap:
            await (await request.transaction()).inbox.erase_words_of(request.sender)
    return Phrase("recap.on") if rules.recap else Phrase("recap.off")


def describe_pause(rules: Rules, now: datetime) -> list[Phrase]:
    if rules.paused_until and now < rules.paused_until:
        return [Phrase("pause.all", until=end_phrase(rules.paused_until, rules.zone))]
    return []


async def _is_a_name(request: Request) -> bool:
    """Sun and Mo are people as well as days. A visitor who is called "2h" is not meant by that."""
    *others, last = [word.lower() for word in request.words] or [""]
    if parse_day(last) is None or (others and names_an_end(request.argument)):
        return False
    return await is_known(request, request.words)


async def _split_off_end(request: Request) -> tuple[list[str], datetime | None]:
    """The end is None if it depends on a zone that is not known."""
    words = request.words
    # In a chat there is no name to come first, and "!off see you in 10 min" names no end.
    for count in range(min(len(words), 1 if request.room.role is Role.CONVERSATION else 8)):
        text = " ".join(words[count:])
        if needs_zone(text, request.now) and not await learn_zone(request):
            return words[:count], None
        if end := parse_end(text, request.now, request.owner.rules.zone):
            return words[:count], end
    return words, FOREVER


async def _whom(request: Request, words: list[str]) -> UserId | None:
    """None for everyone."""
    if request.room.role is Role.CONVERSATION:
        return request.room.visitor
    if not words or " ".join(words).lower() in EVERYONE:
        return None
    try:
        return await find_person(request, words)
    except Refusal as refusal:
        raise Refusal(lines(refusal.phrase, Phrase("pause.usage"))) from None
