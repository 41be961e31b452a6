"""The first run: three questions, each in the message that confirms the last answer.

An answer in words becomes an ordinary command, and a question is settled once its command has
run, whoever typed it. `Owner.first_run` lists those that are left; the first has been asked.
"""

import re
from functools import partial

from bridge.commands import proposals
from bridge.commands.request import Command, Request
from bridge.commands.schedule import describe_hours, learn_zone
from bridge.commands.translating import spelled
from bridge.core.headings import parse_for
from bridge.core.hours import hours_meant
from bridge.core.limits import DAY
from bridge.core.numerals import plain, without_filler
from bridge.core.rules import Mode
from bridge.core.talk import command_suggested_by, is_skip
from bridge.core.vocabulary import spellings
from bridge.core.zones import zones_meant
from bridge.texts import Phrase, lines
from bridge.texts.times import moment_phrase

AWAITED_FOR = DAY
"""After that, only a skip, a zone or hours are still taken for an answer."""
_ZONE, _HOURS, _TELL = "zone", "hours", "tell"
_SETTLED_BY = {"timezone": _ZONE, "hours": _HOURS, "mode": _HOURS, "note": _TELL, "persona": _TELL}
_TOPIC = "first run"
_AROUND_A_PLACE = re.compile(
    r"^(?:(?:i['’]?m|i am|i live) in |in |我住?在)|,[a-z ]+[.!]?$|[ .。!市]+$"
)
_ALWAYS = re.compile(
    r"(?:always|any ?time|all the time|24/7)(?: is (?:fine|ok))?"
    r"|(?:全天|随时|一直)都?(?:可以|行)?|都(?:可以|行)"
)
_LONGEST_ANSWER = 200
_LONGEST_INSTRUCTION = 60
"""A longer text that mentions a holiday or a calendar is more likely about its writer."""


async def start(request: Request) -> Phrase:
    await learn_zone(request)
    return await begin(request)


async def begin(request: Request) -> Phrase:
    """Call `learn_zone` first."""
    rules, told = request.owner.rules, []
    if rules.timezone:
        await request.save(rules)
        told.append(Phrase("timezone.now", moment=moment_phrase(request.now, rules.zone)))
    if rules.hours:
        told += describe_hours(rules, request.now)
    is_known = {_ZONE: rules.timezone, _HOURS: rules.hours, _TELL: False}
    left = [question for question, known in is_known.items() if not known]
    return lines(Phrase("first_run.begun"), *told, await _ask(request, left))


async def go_on(request: Request) -> list[Phrase]:
    """A command has just run. This gives the next question, if that has settled the last."""
    settled = _SETTLED_BY.get(request.invocation.name)
    has_set = request.words or request.invocation.name == "note"  # A document has no words.
    if not (settled and has_set and settled in (left := await _left(request))):
        return []
    rest = [each for each in left if each != settled]
    if settled == _HOURS and _ZONE not in left and await _has_hours_in_no_zone(request):
        await _keep(request, [_ZONE, *rest])  # The command's own answer asks for it.
        return []
    if settled == left[0]:
        return [await _ask(request, rest, ends_with_a_try=not request.said.is_typed)]
    await _keep(request, rest)
    return []


async def read_answer(request: Request) -> Command | None:
    """What the words call for, if they answer the open question."""
    if not request.owner.first_run:
        return None
    question, text = request.owner.first_run.split()[0], request.said.text.strip()
    words = plain(text).strip("`\"'“”「」") if len(text) <= _LONGEST_ANSWER else ""
    if is_skip(words):
        return _skip
    if question == _ZONE and zones_meant(place := _AROUND_A_PLACE.sub("", words)):
        return partial(_queue, name="timezone", rest=place)
    if question == _HOURS and _ALWAYS.fullmatch(without_filler(words)):
        return partial(_queue, name="hours", rest="always")
    if question == _HOURS and hours_meant(words):
        return partial(_queue, name="hours", rest=words)
    if question == _HOURS and without_filler(words) in spellings(Mode.DRAFT.value):
        return partial(_queue, name="mode", rest=Mode.DRAFT.value)
    if question == _TELL and not _is_for_the_bot(text) and await _is_awaited(request):
        return _offer_note
    return None


async def ask_again(request: Request) -> Phrase | None:
    """For words that answer nothing. None if no answer is awaited."""
    left = await _left(request)
    if not (left and await _is_awaited(request)):
        return None
    return lines(Phrase("first_run.not_understood"), Phrase(f"first_question.{left[0]}"))


def _is_for_the_bot(text: str) -> bool:
    if parse_for(text):
        return False
    is_an_instruction = len(text) <= _LONGEST_INSTRUCTION and command_suggested_by(text)
    return (
        bool(is_an_instruction) or text.endswith(("?", "？")) or text.startswith(("!", "！", ">"))
    )


async def _queue(request: Request, name: str, rest: str) -> None:
    command = spelled(request.language, name, rest)
    await (await request.transaction()).commands.add_after(request.said, [command])


async def _offer_note(request: Request) -> None:
    """Anyone may come to hear it, so it waits for a yes."""
    text = request.said.text.strip()
    heading = Phrase("first_run.keep_for_some") if parse_for(text) else Phrase("first_run.keep")
    await proposals.propose(request, heading, [spelled(request.language, "note", text)])


async def _skip(request: Request) -> Phrase:
    return await _ask(request, (await _left(request))[1:], ends_with_a_try=True)


async def _ask(request: Request, left: list[str], *, ends_with_a_try: bool = False) -> Phrase:
    """The first of these, or else the end. A typed command has one answer, so it tries nothing."""
    tx = await request.transaction()
    await _keep(request, left)
    if left:
        await tx.told.remember(request.sender, _TOPIC, request.now + AWAITED_FOR)
        return Phrase(f"first_question.{left[0]}")
    if not ends_with_a_try:
        return lines(Phrase("first_run.done"), Phrase("first_run.try_yourself"))
    await _queue(request, "try", Phrase("first_run.sample").plain(request.language))
    return lines(Phrase("first_run.done"), Phrase("first_run.trying"))


async def _left(request: Request) -> list[str]:
    """As it stands in the transaction, since a slow command's `request.owner` may be old."""
    owner = await (await request.transaction()).owners.get(request.sender)
    return (owner.first_run or "").split() if owner else []


async def _has_hours_in_no_zone(request: Request) -> bool:
    owner = await (await request.transaction()).owners.get(request.sender)
    return bool(owner and owner.rules.hours and not owner.rules.timezone)


async def _keep(request: Request, left: list[str]) -> None:
    tx = await request.transaction()
    await tx.owners.change(request.sender, first_run=" ".join(left) or None)


async def _is_awaited(request: Request) -> bool:
    async with request:  # Which ends its transaction, since a model may be asked next.
        until = await (await request.transaction()).told.until(request.sender, _TOPIC)
    return until is not None and request.now < until
