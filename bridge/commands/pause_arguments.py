"""Whom a pause is for, and when. A name can be a time too, so every way to part them is tried."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from bridge.commands.meanings import unreadable
from bridge.commands.people import EVERYONE, find_person, is_known
from bridge.commands.request import Refusal, Request
from bridge.commands.schedule import learn_zone
from bridge.core.ids import UserId
from bridge.core.moments import FOREVER, LONGEST_TIME_TEXT
from bridge.core.numerals import plain
from bridge.core.periods import Period, is_plainly_a_time, needs_zone, periods_meant
from bridge.core.rooms import Role
from bridge.core.time_words import looks_like_a_time
from bridge.texts import Phrase, lines

UNTIL_RESUMED = Period(FOREVER)
_NO_END = (
    *("", "now", "for now", "forever", "indefinitely", "until further notice", "until i resume"),
    *("现在", "一直", "永久", "一下"),
)
_MOST_WORDS_IN_A_NAME = 8
_LONGEST_NAME = 255
_LONGEST_CHINESE_NAME = 16


@dataclass(frozen=True, slots=True)
class Pause:
    visitor: UserId | None
    """None for everyone."""
    period: Period | None
    """None if it depends on a zone that is not known."""

    def has_begun(self, now: datetime) -> bool:
        return self.period is None or self.period.covers(now)


async def pauses_meant(request: Request) -> list[Pause]:
    """One or more. It refuses a text that has no meaning."""
    text, now = request.argument, request.now
    # In a chat there is no name, and "!off see you in 10 min" names no end.
    is_in_chat = request.room.role is Role.CONVERSATION
    is_time_alone = is_in_chat or (is_plainly_a_time(text) and _periods(request, text))
    parts = [("", text)] if is_time_alone else list(_parts(text))
    zoned = {when for _, when in parts if needs_zone(when, now)}
    unknown = zoned if zoned and not await learn_zone(request) else set()
    found: list[Pause] = []
    nobody = None
    for name, when in parts:
        periods = [None] if when in unknown else _periods(request, when)
        try:
            visitor = await whom(request, name) if periods else None
        except Refusal as refusal:
            # Part of a word, or what was meant as a time, is nobody's name.
            is_a_name = f" {name} " in f" {text} " and not looks_like_a_time(name)
            is_a_name &= not is_plainly_a_time(text)
            if await is_known(request, [name]) or (is_a_name and not nobody):
                nobody = refusal.phrase
            continue
        found += [Pause(visitor, period) for period in periods]
    if not found:
        raise Refusal(lines(nobody or unreadable(text), Phrase("pause.usage")))
    return list(dict.fromkeys(found))


async def whom(request: Request, name: str) -> UserId | None:
    """None for everyone."""
    if request.room.role is Role.CONVERSATION:
        return request.room.visitor
    if plain(name) in ("", "全部", *EVERYONE):
        return None
    return await find_person(request, [name])


def _periods(request: Request, when: str) -> list[Period]:
    if plain(when) in _NO_END:
        return [UNTIL_RESUMED]
    return periods_meant(when, request.now, request.owner.rules.zone)


def _parts(text: str) -> Iterator[tuple[str, str]]:
    """Each name and time, the shortest name first. Chinese needs no space between the two."""
    yield "", text
    for at in range(1, len(text)) if len(text) <= _LONGEST_NAME + LONGEST_TIME_TEXT else ():
        before, after = text[:at].strip(), text[at:].strip()
        is_in_ascii = [each.isascii() for each in text[at - 1 : at + 1]]
        is_in_chinese = not any(is_in_ascii) and at <= _LONGEST_CHINESE_NAME
        is_boundary = text[at] == " " or is_in_chinese or len(set(is_in_ascii)) > 1
        if is_boundary and before.count(" ") < _MOST_WORDS_IN_A_NAME:
            yield before, after
        if text[at] == " " and is_plainly_a_time(before):
            yield after.removeprefix("for "), before
    yield text, ""
