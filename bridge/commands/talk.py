"""Words that are no command: a yes, an answer in the first run, a sentence, or small talk."""

from bridge.commands import first_run, proposals, sentences
from bridge.commands.greetings import greet_again
from bridge.commands.request import Request
from bridge.core.talk import command_suggested_by, is_small_talk, parse_consent
from bridge.texts import Phrase


async def answer_talk(request: Request) -> Phrase | None:
    said, owner = request.said, request.enrolment
    if owner is None or not request.services.config.may_enrol(owner.id):
        return await greet_again(request)
    if said.is_slow:
        return await sentences.interpret(request)
    if parse_consent(said.text) is not None and (card := await proposals.latest(request)):
        return await proposals.answer_in_passing(request, card)
    if is_small_talk(said.text):
        return await greet_again(request)
    if answer := await first_run.read_answer(request):
        return await answer(request)
    if sentences.has_a_model(request):
        return await sentences.interpret(request)
    if command_suggested_by(said.text):
        return sentences.pointer(request)
    return await first_run.ask_again(request) or await greet_again(request)
