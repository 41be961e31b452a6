"""Whom the companion answers: `!audience`, and the lists of allowed and blocked people."""

from contextlib import suppress
from dataclasses import replace

from bridge.commands.people import EVERYONE, find_pattern, find_person
from bridge.commands.request import Refusal, Request
from bridge.core.rules import Rules
from bridge.core.vocabulary import spellings
from bridge.texts import Phrase, lines

_MOST_AT_ONCE = 50
_ONLY_ALLOWED = spellings("allowed")


async def audience(request: Request) -> Phrase:
    rules = request.owner.rules
    if word := request.argument.lower():
        if word not in EVERYONE + _ONLY_ALLOWED:
            raise Refusal(Phrase("audience.usage"))
        await request.save(rules := replace(rules, only_allowed=word in _ONLY_ALLOWED))
    return lines(*describe_audience(rules))


def describe_audience(rules: Rules) -> list[Phrase]:
    allowed, blocked = (
        ", ".join(name for name, each in rules.contacts.items() if each.is_allowed is wanted)
        for wanted in (True, False)
    )
    return [
        Phrase("audience.only_allowed") if rules.only_allowed else Phrase("audience.everyone"),
        *([Phrase("audience.allowed", people=allowed)] if allowed else []),
        *([Phrase("audience.blocked", people=blocked)] if blocked else []),
    ]


async def list_people(request: Request, *, is_allowed: bool | None) -> Phrase:
    """`!allow`, `!block` and `!unlist`."""
    rules = request.owner.rules
    words = request.argument.replace(",", " ").replace("、", " ").split()
    usage = Phrase("audience.list_usage", name=request.command_name, most=_MOST_AT_ONCE)
    if not 0 < len(words) <= _MOST_AT_ONCE:
        return lines(*describe_audience(rules), usage)
    try:
        patterns = [await find_pattern(request, word) for word in words]
    except Refusal as refusal:
        patterns = []
        if len(words) > 1:
            with suppress(Refusal):
                patterns = [await find_person(request, words)]  # One name of several words.
        if not patterns:
            raise Refusal(lines(refusal.phrase, usage)) from None
    for pattern in patterns:
        rules = rules.with_contact(pattern, is_allowed=is_allowed)
    await request.save(rules)
    return lines(*describe_audience(rules))
