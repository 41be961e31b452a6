"""Connecting a calendar, and saying who may learn its free times."""

import re
from dataclasses import replace

from bridge.commands.audiences import audience_named, describe
from bridge.commands.request import Refusal, Request
from bridge.commands.schedule import learn_zone
from bridge.core.audience import Audience
from bridge.core.conversations import Owner
from bridge.core.headings import folded
from bridge.core.rules import Rules
from bridge.core.syntax import parse_switch
from bridge.core.talk import command_suggested_by
from bridge.knowledge.calendars.addresses import address_in, host_of
from bridge.knowledge.calendars.faults import Fault
from bridge.knowledge.calendars.intervals import Interval
from bridge.relay.calendars import UNREADABLE, fault_phrase, time_phrase
from bridge.texts import Phrase, lines

_FOR = re.compile(r"(?:[fｆ][oｏ][rｒ](?![a-z])|[给給对對])[\s:：]*(.*)", re.I | re.S)
_MENTION = re.compile(r"https://matrix\.to/\S*")
_LINK = re.compile(r"(?:https?|webcals?)://[!-~]+", re.I)
_OF_A_CALENDAR = re.compile(r"^webcal|\.ics\b", re.I)
_UNGUESSABLE = re.compile(r"(?<![a-z0-9])(?=[a-z]*+\d)[a-z0-9]{16}", re.I)
_NOBODY = ("nobody", "no one", "noone", "none", "无", "无人", "没人", "没有人", "無人", "沒有人")
_DISCONNECT = ("disconnect", "remove", "断开", "斷開", "删除", "移除")
_MEETINGS_SHOWN = 10


async def calendar(request: Request) -> Phrase:
    owner, text = request.owner, request.invocation.rest
    if holds_an_address(request):
        return await _connect(request, text)
    if not request.words:
        return await _show(request, owner)
    if parse_switch(request.words) is False or request.argument.lower() in _DISCONNECT:
        return await _disconnect(request)
    if found := _FOR.fullmatch(text.strip("` ")):
        return await _open_to(request, found[1])
    raise Refusal(Phrase("calendar.usage"))


def holds_an_address(request: Request) -> bool:
    """Even one that is mistyped, or stands among other words."""
    text = _MENTION.sub("", request.invocation.rest)
    is_key = request.services.keys(request.enrolment).are_in(text)
    return is_key or bool(re.search(r"[:：][/／]|\.\S{0,100}[/／]", text))


def is_pasted_address(text: str) -> bool:
    """For words that are no command. Any server may give a calendar, in any form."""
    links = _LINK.findall(_MENTION.sub("", text))
    is_meant = links == [text.strip()] or command_suggested_by(text) == "calendar"
    return any(_OF_A_CALENDAR.search(it) or (is_meant and _UNGUESSABLE.search(it)) for it in links)


async def _connect(request: Request, text: str) -> Phrase:
    if (address := address_in(text)) is None:
        raise Refusal(Phrase("calendar.no_address"))
    await learn_zone(request)
    owner = replace(request.owner, calendar=address)
    busy = await request.services.knowledge.calendars.read(owner, afresh=True)
    if isinstance(busy, Fault):
        raise Refusal(Phrase("calendar.not_stored", why=fault_phrase(busy)))
    await request.save(owner.rules)
    tx = await request.transaction()
    await tx.owners.change(owner.id, calendar=address)
    await tx.told.forget(owner.id, UNREADABLE)
    return lines(
        Phrase("calendar.connected", host=host_of(address)), *_describe(request, owner, busy)
    )


async def _show(request: Request, owner: Owner) -> Phrase:
    told = [Phrase("calendar.none"), Phrase("calendar.where")]
    if owner.calendar:
        busy = await request.services.knowledge.calendars.read(owner)
        source = Phrase("calendar.source", host=host_of(owner.calendar))
        told = [source, *_describe(request, owner, busy)]
    meetings = await (await request.transaction()).meetings.of(owner.id, request.now)
    for each in meetings[:_MEETINGS_SHOWN]:
        time = time_phrase(Interval(each.start, each.end), owner.rules.zone)
        who = each.visitor or Phrase("calendar.forgotten")
        told.append(Phrase("calendar.meeting", number=each.number, time=time, who=who))
    if more := len(meetings[_MEETINGS_SHOWN:]):
        told.append(Phrase("calendar.more_meetings", count=more))
    return lines(*told)


async def _disconnect(request: Request) -> Phrase:
    """The audience goes too, so that the next calendar starts closed."""
    owner = request.owner
    await request.save(replace(owner.rules, calendar_audience=Audience()))
    await (await request.transaction()).owners.change(owner.id, calendar=None)
    return Phrase("calendar.disconnected") if owner.calendar else Phrase("calendar.none")


async def _open_to(request: Request, names: str) -> Phrase:
    is_nobody = folded(names).strip("`。. ") in _NOBODY
    audience = Audience() if is_nobody else await audience_named(request, names)
    owner = request.owner
    await request.save(rules := replace(owner.rules, calendar_audience=audience))
    return lines(_audience(rules), *([] if owner.calendar else [Phrase("calendar.none")]))


def _describe(request: Request, owner: Owner, busy: list[Interval] | Fault) -> list[Phrase]:
    """The next busy time lets the owner see that it is the right calendar, in the right zone."""
    rules = owner.rules
    if isinstance(busy, Fault):
        state = Phrase("calendar.unreadable", why=fault_phrase(busy))
    elif coming := next((each for each in busy if request.now < each.end), None):
        state = Phrase("calendar.next_busy", time=time_phrase(coming, rules.zone))
    else:
        state = Phrase("calendar.empty")
    no_zone = [] if rules.timezone else [Phrase("calendar.no_zone")]
    return [state, _audience(rules), *no_zone]


def _audience(rules: Rules) -> Phrase:
    if rules.calendar_audience == Audience():
        return Phrase("calendar.closed")
    return Phrase("calendar.open", who=describe(rules.calendar_audience, rules.circles))
