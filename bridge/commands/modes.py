"""How the companion answers: at once, after a grace period, by draft, or not at all."""

import re
from dataclasses import replace
from datetime import timedelta

from bridge.commands.people import find_person, is_known
from bridge.commands.request import Refusal, Request
from bridge.core.durations import parse_duration
from bridge.core.rules import Mode, Rules
from bridge.core.time_words import looks_like_a_time
from bridge.core.vocabulary import spellings
from bridge.texts import Phrase, lines
from bridge.texts.times import duration_phrase

_NAMES: dict[str, Mode | None] = {
    **{name: mode for mode in Mode for name in spellings(mode.value)},
    **dict.fromkeys(spellings("default")),
}
_CHINESE_NAME = re.compile(f"^({'|'.join(name for name in _NAMES if not name.isascii())})(?:模式)?")
"""No space need follow it, as in 离开10分钟."""


async def mode(request: Request) -> Phrase:
    rules = request.owner.rules
    if not request.words:
        return lines(*describe_modes(rules), Phrase("mode.usage"))
    words = _CHINESE_NAME.sub(r"\1 ", request.argument).split()
    names = [word for word in words if word.lower() in _NAMES]
    if not names:
        raise Refusal(Phrase("mode.usage"))
    words.remove(names[0])
    chosen = _NAMES[names[0].lower()]
    if chosen is Mode.AWAY:
        words, grace = _split_off_grace(words, rules.grace)
        if grace >= request.services.config.limits.max_message_age:
            longest = duration_phrase(request.services.config.limits.max_message_age)
            raise Refusal(Phrase("mode.grace_too_long", longest=longest))
        rules = replace(rules, grace=grace)
    if words:
        try:
            visitor = await find_person(request, words)
        except Refusal as refusal:
            is_a_time = looks_like_a_time(" ".join(words)) and not await is_known(request, words)
            cause = Phrase("mode.no_time") if is_a_time else refusal.phrase
            raise Refusal(lines(cause, Phrase("mode.usage"))) from None
        rules = rules.with_contact(visitor, mode=chosen)
        answer = Phrase("mode.one", who=visitor, mode=_describe(rules.mode_for(visitor), rules))
    else:
        rules = replace(rules, mode=chosen or Mode.AUTO)
        answer = lines(*describe_modes(rules))
    await request.save(rules)
    return answer if request.owner.is_on else lines(answer, Phrase("status.off"))


def describe_modes(rules: Rules) -> list[Phrase]:
    return [Phrase("mode.all", mode=_describe(rules.mode, rules))] + [
        Phrase("mode.one", who=pattern, mode=_describe(contact.mode, rules))
        for pattern, contact in rules.contacts.items()
        if contact.mode
    ]


def _describe(mode: Mode, rules: Rules) -> Phrase:
    if mode is Mode.AWAY:
        return Phrase("modes.away", grace=duration_phrase(rules.grace))
    return Phrase(f"modes.{mode}")


def _split_off_grace(words: list[str], present: timedelta) -> tuple[list[str], timedelta]:
    """It may stand before the person or after."""
    for count in range(min(len(words), 8) + 1):
        for rest, part in ((words[:count], words[count:]), (words[count:], words[:count])):
            if (grace := parse_duration(" ".join(part))) is not None:
                return rest, grace
    return words, present
