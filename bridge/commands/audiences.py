"""Reading an audience from an owner's words, and saying it back to them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bridge.commands import people
from bridge.commands.request import Refusal, Request
from bridge.core.audience import EVERYONE, Audience, Circles
from bridge.core.headings import ADDRESS, LONGEST_HEADING, WRAPPERS, folded
from bridge.core.ids import UserId
from bridge.core.rooms import Room
from bridge.texts import Phrase

MOST_NAMED = 50
"""People and circles in one command."""
EVERYONE_WORDS = (*people.EVERYONE, "everybody", "anyone", "anybody", "大家", "任何人", "全部人")
_COMMA, _AND, _SPACE = r"[,、;]", r"(?:^|\s)(?:and|&)(?:\s|$)|[和与與]", r"\s"
_BREAK = re.compile(f"{ADDRESS}|{_COMMA}|[，；]|{_AND}|{_SPACE}")


async def audience_named(request: Request, text: str, *, by_spaces: bool = False) -> Audience:
    """It is never nobody. With `by_spaces`, a space too may stand between two names."""
    if _bare(folded(text)) in EVERYONE_WORDS:
        return EVERYONE
    circles = request.owner.rules.circles
    if len(text) > LONGEST_HEADING or len(_BREAK.findall(text)) > 4 * MOST_NAMED:
        raise Refusal(Phrase("whom.too_many", most=MOST_NAMED))
    names = _Names(await people.known_rooms(request), circles)
    separators = (_COMMA, _AND, _SPACE) if by_spaces else (_COMMA, _AND)
    # Ids are taken out first, so that no display name can pose as a list with an id in it.
    found = _joined([names.read(part, separators) for part in re.split(f"({ADDRESS})", text)])
    if not (found.people or found.circles):
        raise Refusal(Phrase("whom.missing"))
    if len(found.people) + len(found.circles) > MOST_NAMED:
        raise Refusal(Phrase("whom.too_many", most=MOST_NAMED))
    if empty := sorted(name for name in found.circles if not circles[name]):
        raise Refusal(Phrase("whom.empty_circle", name=empty[0]))
    return found


async def all_names(request: Request) -> set[str]:
    """Whatever could stand for a person or a circle, `folded`."""
    rooms = await people.known_rooms(request)
    return set(request.owner.rules.circles).union(*map(people.names_of, rooms))


def describe(audience: Audience, circles: Circles | None) -> Phrase:
    """It fits into a sentence: "everyone", "nobody", or the ids. Given the circles, theirs too."""
    if audience.is_everyone:
        return Phrase("whom.everyone")
    parts = [_circle(name, circles) for name in sorted(audience.circles)]
    if audience.people:
        parts.append(Phrase("whom.people", people=ids(audience.people)))
    whole = parts.pop() if parts else Phrase("whom.nobody")
    for part in reversed(parts):
        whole = Phrase("whom.both", first=part, second=whole)
    return whole


async def doubts_about(request: Request, users: frozenset[UserId]) -> list[Phrase]:
    """An id with a slip in it is still an id, and may be somebody else's."""
    unmet = users - {room.visitor for room in await people.known_rooms(request)}
    return [Phrase("whom.no_chat", people=ids(unmet))] if unmet else []


def ids(users: frozenset[UserId]) -> str:
    return ", ".join(sorted(users))


def _circle(name: str, circles: Circles | None) -> Phrase:
    if circles is None:
        return Phrase("whom.circle_name", name=name)
    members = circles.get(name)
    return Phrase(
        "whom.circle", name=name, people=ids(members) if members else Phrase("whom.nobody")
    )


@dataclass(frozen=True, slots=True)
class _Names:
    rooms: Sequence[Room]
    circles: Circles

    def read(self, text: str, separators: Sequence[str]) -> Audience:
        """One name or a list. "Tom and Jerry" may be either, and is refused if it is both."""
        name = _bare(text if re.fullmatch(ADDRESS, text) else folded(text))
        if not name:
            return Audience()
        if (circle := name.removeprefix("@")) in self.circles:
            return Audience(circles=frozenset([circle]))
        if name in EVERYONE_WORDS:
            raise Refusal(Phrase("whom.everyone_alone"))
        person = people.exact_id(self.rooms, name.replace("：", ":").replace("＠", "@"))
        whole = Audience(people=frozenset([person])) if person else None
        separator = next((each for each in separators if re.search(each, name)), None)
        if separator is None:
            if whole is None:
                raise people.unknown(name)
            return whole
        try:
            listed = _joined([self.read(part, separators) for part in re.split(separator, name)])
        except Refusal:
            if whole is None:
                raise
            return whole
        if whole and whole != listed:
            raise Refusal(Phrase("whom.one_or_several", name=name, who=ids(whole.people)))
        return listed


def _joined(parts: Sequence[Audience]) -> Audience:
    return Audience(
        people=frozenset(person for part in parts for person in part.people),
        circles=frozenset(circle for part in parts for circle in part.circles),
    )


def _bare(text: str) -> str:
    return " ".join(text.split()).strip(f"{WRAPPERS} 。:")
