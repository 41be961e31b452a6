"""`!digest` and `!why`: what has happened, and why."""

import re
from dataclasses import replace
from datetime import datetime

from bridge.commands.meanings import which
from bridge.commands.note_lists import notes_it_had
from bridge.commands.people import conversations, find_person, passed_over
from bridge.commands.request import Refusal, Request
from bridge.commands.schedule import learn_zone
from bridge.core.conversations import Owner
from bridge.core.durations import parse_duration
from bridge.core.hours import format_time
from bridge.core.lanes import DigestLane
from bridge.core.limits import DAY
from bridge.core.moments import daily_times_meant, next_daily, past_moments_meant
from bridge.core.numerals import plain
from bridge.core.syntax import parse_switch
from bridge.core.time_words import looks_like_a_time
from bridge.relay.notices import visitor_link
from bridge.relay.notices.digest import compose_digest, empty_digest, why_phrase
from bridge.texts import Phrase, lines
from bridge.texts.times import moment_phrase

_RECENT = re.compile(r"^(?:for )?(?:the )?(?:last|past) (?=\S+ |\d)|^(?:最近|过去|近)的?")


async def digest(request: Request) -> Phrase:
    owner, text = request.owner, plain(request.argument)
    if span := parse_duration(_RECENT.sub("", text)) if text else DAY:
        return await _since(request, owner, request.now - span)
    if parse_switch(request.words) is False or text in ("关闭", "取消"):
        return await _schedule(request, None)
    daily = [] if text == "24" else daily_times_meant(text)  # That is more likely 24 hours.
    if len(daily) > 1:
        raise Refusal(which(request, "digest", list(map(format_time, daily))))
    if not (daily or looks_like_a_time(text)):
        raise Refusal(Phrase("digest.usage"))
    if not await learn_zone(request):
        raise Refusal(Phrase("timezone.needed"))
    if daily:
        return await _schedule(request, daily[0])
    zone = request.owner.rules.zone
    starts = past_moments_meant(text, request.now, zone)
    if len(starts) > 1:
        written = (f"{start.astimezone(zone):%Y-%m-%d %H:%M}" for start in starts)
        raise Refusal(
            which(request, "digest", [Phrase("time.since", time=each) for each in written])
        )
    if not starts:
        raise Refusal(Phrase("digest.usage"))
    return await _since(request, request.owner, starts[0])


async def _since(request: Request, owner: Owner, since: datetime) -> Phrase:
    found = await compose_digest(await request.transaction(), owner, since, request.now)
    return found or empty_digest(owner, since)


async def _schedule(request: Request, minutes: int | None) -> Phrase:
    rules, tx = request.owner.rules, await request.transaction()
    await request.save(replace(rules, digest_at=minutes))
    await tx.owners.change(request.sender, digested_at=None if minutes is None else request.now)
    tx.wake(DigestLane(request.sender))
    if minutes is None:
        return Phrase("digest.off")
    first = moment_phrase(next_daily(minutes, request.now, rules.zone), rules.zone)
    return Phrase("digest.daily", time=format_time(minutes), first=first)


async def why(request: Request) -> Phrase:
    """Without a name, it explains the last message from anyone."""
    explanation = await _explain_last(request)
    if await (await request.transaction()).accounts.is_linked(request.sender):
        return explanation
    return lines(explanation, Phrase("room.others_unseen"))


async def _explain_last(request: Request) -> Phrase:
    visitor = await find_person(request, request.words) if request.words else None
    rooms = {room.key: room for room in await conversations(request, visitor)}
    entry = await (await request.transaction()).digests.last_from_visitor(rooms)
    for room in (await passed_over(request, visitor))[:1]:
        if entry is None or entry.sent_at < room.changed_at:
            at = moment_phrase(room.changed_at, request.owner.rules.zone)
            return Phrase("room.not_direct", who=visitor_link(room), at=at)
    if entry is None:
        return Phrase("explain.nothing")
    room, at = rooms[entry.room], moment_phrase(entry.sent_at, request.owner.rules.zone)
    told = Phrase("explain.last", who=visitor_link(room), at=at, why=why_phrase(entry, room))
    turn = await (await request.transaction()).turns.get(entry.turn) if entry.turn else None
    return lines(told, await notes_it_had(request, turn.notes)) if turn and turn.notes else told
