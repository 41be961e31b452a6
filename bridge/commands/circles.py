"""Groups of people, such as clients or family, for whom an owner keeps notes."""

import re
from collections.abc import Iterable
from dataclasses import replace

from bridge.commands.audiences import EVERYONE_WORDS, audience_named, describe, doubts_about, ids
from bridge.commands.request import Refusal, Request
from bridge.core.audience import Audience, Circles
from bridge.core.headings import WRAPPERS, folded
from bridge.core.ids import UserId
from bridge.core.limits import clip
from bridge.core.notes import Note
from bridge.core.rules import Rules
from bridge.core.vocabulary import spellings
from bridge.texts import Phrase, lines

MAX_CIRCLES = 100
MAX_MEMBERS = 200
MAX_MEMBERS_IN_ALL = 2000
"""An owner's rules are read for every message, and hold them all."""
LONGEST_NAME = 40
_LONGEST_LINE = 200
_RESERVED = (*EVERYONE_WORDS, *spellings("off", "clear"), "nobody", "no one", "none", "没有人")
_VERBS = sorted(spellings("add", "remove"), key=len, reverse=True)
_CHINESE_VERBS = [verb for verb in _VERBS if not verb.isascii()]
# Without spaces a name may hold a short verb, as 新加坡 does, so the surest reading comes first.
_CHANGES = [
    re.compile(rf"(.{{1,200}}?){verb}(.*)", re.IGNORECASE | re.DOTALL)
    for verb in (
        rf"\s({'|'.join(_VERBS)})(?:[\s:：]|$)",
        f"({'|'.join(verb for verb in _CHINESE_VERBS if verb[1:])})",
        f"({'|'.join(_CHINESE_VERBS)})",
    )
]


async def circle(request: Request) -> Phrase:
    circles, words = request.owner.rules.circles, request.invocation.rest
    if not words:
        return _listed(circles)
    if (name := _as_name(words)) in circles:
        return _shown(name, circles)
    change = next((found for each in _CHANGES if (found := each.fullmatch(words))), None)
    if change is None or not change[3].strip():
        raise Refusal(Phrase("circle.usage"))
    name, named = _as_name(change[1]), await audience_named(request, change[3], by_spaces=True)
    is_adding = change[2].lower() in spellings("add")
    if named.circles or (named.is_everyone and is_adding):
        raise Refusal(Phrase("circle.only_people"))
    return await (_add(request, name, named.people) if is_adding else _remove(request, name, named))


async def _add(request: Request, name: str, people: frozenset[UserId]) -> Phrase:
    rules = request.owner.rules
    is_plain = re.fullmatch(r"\w[\w '&-]*", name) and not name.isdigit()
    if not is_plain or len(name) > LONGEST_NAME or name in _RESERVED:
        raise Refusal(Phrase("circle.bad_name", longest=LONGEST_NAME))
    circles = {**rules.circles, name: people.union(rules.circles.get(name, ()))}
    if (
        len(circles) > MAX_CIRCLES
        or len(circles[name]) > MAX_MEMBERS
        or sum(map(len, circles.values())) > MAX_MEMBERS_IN_ALL
    ):
        in_all = f"{MAX_MEMBERS_IN_ALL:,}"
        raise Refusal(Phrase("circle.full", most=MAX_CIRCLES, each=MAX_MEMBERS, in_all=in_all))
    await request.save(replace(rules, circles=circles))
    told = [_shown(name, circles), *await doubts_about(request, people)]
    kept = await (await request.transaction()).notes.of(request.sender)
    if count := sum(name in note.audience.circles for note in kept):
        return lines(*told, Phrase("circle.has_notes", name=name, count=count))
    return lines(*told, Phrase("circle.no_notes", name=name))


async def _remove(request: Request, name: str, named: Audience) -> Phrase:
    rules = request.owner.rules
    if name not in rules.circles:
        raise Refusal(lines(Phrase("circle.unknown"), _listed(rules.circles)))
    members = rules.circles[name]
    # An id with capitals is typed in vain once its chat is gone, so letter case is set aside.
    meant = {person.lower() for person in (members if named.is_everyone else named.people)}
    if absent := meant - {member.lower() for member in members}:
        not_in = Phrase("circle.not_in", people=", ".join(sorted(absent)))
        raise Refusal(lines(not_in, _shown(name, rules.circles)))
    left = frozenset(member for member in members if member.lower() not in meant)
    rules = replace(rules, circles={**rules.circles, name: left})
    circles = without_unused(rules, await (await request.transaction()).notes.of(request.sender))
    await request.save(replace(rules, circles=circles))
    now = _shown(name, circles) if name in circles else Phrase("circle.gone", name=name)
    return lines(now, Phrase("note.remembered"))


def without_unused(rules: Rules, notes: Iterable[Note]) -> Circles:
    """An empty circle stays while anything names it, lest its name come to mean a person."""
    used = rules.calendar_audience.circles.union(*(note.audience.circles for note in notes))
    return {name: members for name, members in rules.circles.items() if members or name in used}


def _as_name(text: str) -> str:
    return " ".join(folded(text).split()).strip(f"{WRAPPERS} :,。")


def _shown(name: str, circles: Circles) -> Phrase:
    who = describe(Audience(people=circles[name]), circles)
    return Phrase("circle.members", name=name, who=who)


def _listed(circles: Circles) -> Phrase:
    told = [
        Phrase("circle.line", name=name, count=len(members), who=clip(ids(members), _LONGEST_LINE))
        for name, members in sorted(circles.items())
    ]
    return lines(*(told or [Phrase("circle.none")]), Phrase("circle.usage"))
