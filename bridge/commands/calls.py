"""`!calls`: whether the companion picks up, and after how long."""

import re
from dataclasses import replace
from datetime import timedelta

from bridge import calls as calling
from bridge.commands.request import Refusal, Request
from bridge.config import OpenAiBackend
from bridge.core.calls import LONGEST_WAIT, USUAL_WAIT
from bridge.core.durations import parse_duration
from bridge.core.rules import Mode, Rules
from bridge.core.syntax import parse_switch
from bridge.texts import Phrase, lines
from bridge.texts.times import duration_phrase

_SWITCH_AND_WAIT = re.compile(
    r"(\D*?) ?(?:after )?((?:\d|[一二两三四五六七八九十半]).*?)?(?:之?后)?"
)


async def calls(request: Request) -> Phrase:
    rules = request.owner.rules
    if not request.words:
        return describe_calls(rules)
    wait = _wait_meant(request.argument.lower())
    if wait is None:
        await request.save(rules := replace(rules, calls_wait=None))
        return describe_calls(rules)
    if not calling.is_installed():
        raise Refusal(Phrase("calls.not_installed"))
    config = request.services.config
    has_cascade = config.transcription.base_url and config.speech.base_url
    if not has_cascade and isinstance(config.backends.get(request.owner.backend), OpenAiBackend):
        raise Refusal(Phrase("calls.no_voice"))
    await request.save(rules := replace(rules, calls_wait=wait))
    told = [describe_calls(rules)]
    if not has_cascade:
        told.append(Phrase("calls.own_voice_only"))
    if not await (await request.transaction()).accounts.is_linked(request.sender):
        told.append(Phrase("calls.needs_link"))
    if rules.mode in (Mode.DRAFT, Mode.WATCH):
        told.append(Phrase("calls.not_in_this_mode"))
    return lines(*told)


def describe_calls(rules: Rules) -> Phrase:
    if rules.calls_wait is None:
        return Phrase("calls.off")
    if not rules.calls_wait:
        return Phrase("calls.at_once")
    return Phrase("calls.on", wait=duration_phrase(rules.calls_wait))


def _wait_meant(text: str) -> timedelta | None:
    """None for off. A bare number is seconds."""
    found, usage = _SWITCH_AND_WAIT.fullmatch(text), Phrase("calls.usage")
    word, length = found.groups("") if found else (text, "")
    is_on = parse_switch([word.strip(" ,，")]) if word else True
    if is_on is None or (length and not is_on):
        raise Refusal(usage)
    if not length:
        return USUAL_WAIT if is_on else None
    bare = re.fullmatch(r"([0-9]{1,4}) ?[s秒]?", length)
    wait = timedelta(seconds=int(bare[1])) if bare else parse_duration(length)
    if wait is None or wait > LONGEST_WAIT:
        raise Refusal(usage)
    return wait
