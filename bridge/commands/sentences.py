"""Sentences in place of commands.

sentence ─► the slow lane ─► translating.py ─► proposals.py ─► 👍 ─► the queue of commands
"""

import re

from bridge.commands import first_run, pausing, proposals
from bridge.commands.helping import usage
from bridge.commands.pause_arguments import pauses_meant
from bridge.commands.request import Refusal, Request
from bridge.commands.translating import as_if_typed, backend_for, spelled, translate
from bridge.companions.errors import CompanionError, reporting
from bridge.core.cards import Card
from bridge.core.stops import asks_to_stop, is_bare_stop
from bridge.core.syntax import STOPS
from bridge.core.talk import command_suggested_by
from bridge.matrix.content import with_ids_for_links
from bridge.texts import Phrase, lines

LONGEST_SENTENCE = 1000
_MAY_BE_SECRET = re.compile(r"://|[.]ics\b|(?<![\w@-])(?=[a-z_-]*+\d)[\w-]{20}", re.A | re.I)
"""An address may be a calendar's, and not every key has a form that is known."""


def has_a_model(request: Request) -> bool:
    return backend_for(request) is not None


async def interpret(request: Request) -> Phrase | None:
    try:
        commands = await _commands_meant(request)
    except Refusal as refusal:  # As an answer, it counts against a loop with another bot.
        return lines(refusal.phrase, pointer(request))
    if commands:
        await proposals.propose(request, Phrase("sentence.understood"), commands)
        return None
    again = None if command_suggested_by(request.said.text) else await first_run.ask_again(request)
    return again or lines(Phrase("sentence.no_command"), pointer(request))


def pointer(request: Request) -> Phrase:
    name = command_suggested_by(request.said.text)
    return Phrase("sentence.nearest", usage=usage(name)) if name else Phrase("sentence.see_help")


async def stop(request: Request) -> Phrase:
    """All answers stop at once. Only then may a model find that less was meant."""
    owner, said = request.owner, request.said
    answer = await pausing.stop(request)
    # To narrow this stop must not lift an earlier one.
    was_paused = pausing.describe_pause(owner.rules, request.now)
    if has_a_model(request) and not (was_paused or is_bare_stop(said.text)):
        await (await request.transaction()).commands.add_after(said, [said.text], is_slow=True)
    return answer


async def narrow_stop(request: Request) -> Phrase | None:
    """Offer what the sentence meant in place of the pause. It is quiet if that is all it meant."""
    try:
        meant = await _commands_meant(request)
    except Refusal as refusal:
        return lines(refusal.phrase, Phrase("sentence.still_paused"))
    read = [as_if_typed(request, each) for each in meant]
    kept = [each for each in read if each.invocation.name not in ("on", "resume") and each.words]
    commands = [each.said.text for each in kept]
    if not commands:
        return None
    if not any([await _may_stop_everyone(each) for each in read]):
        commands.append(spelled(request.language, "resume"))
    await proposals.propose(request, Phrase("sentence.narrower"), commands)
    return None


async def reply_to_commands(request: Request, card: Card) -> Phrase | None:
    """No visitor is to read it, so a stop in many words is one too."""
    if asks_to_stop(request.said.text):
        return await stop(request)
    return await proposals.answer(request, card)


async def _commands_meant(request: Request) -> list[str]:
    """What the owner quotes is someone else's words."""
    own = (line for line in request.said.text.splitlines() if not line.lstrip().startswith(">"))
    sentence, backend = with_ids_for_links("\n".join(own)).strip(), backend_for(request)
    if len(sentence) > LONGEST_SENTENCE:
        raise Refusal(Phrase("sentence.too_long", longest=LONGEST_SENTENCE))
    if _MAY_BE_SECRET.search(sentence):
        raise Refusal(Phrase("sentence.may_be_secret"))
    if not (sentence and backend):
        return []
    try:
        with reporting(request.services.config.assistant.backend or ""):
            return await translate(request, backend, sentence)
    except CompanionError as error:
        raise Refusal(Phrase("sentence.failed", cause=str(error))) from None


async def _may_stop_everyone(command: Request) -> bool:
    name = command.invocation.name
    if name not in STOPS or name == "off":
        return name == "off"
    try:
        async with command:  # Which ends its transaction.
            return not all(each.visitor for each in await pauses_meant(command))
    except Refusal:
        return True
