"""Choosing the command that a message calls for."""

from functools import partial

from bridge.commands import pausing, sentences, verdicts
from bridge.commands.calendar import holds_an_address, is_pasted_address
from bridge.commands.enrolment import login_holds_a_key
from bridge.commands.helping import usage
from bridge.commands.registry import COMMANDS
from bridge.commands.request import Command, Request
from bridge.commands.small_talk import small_talk
from bridge.commands.talk import answer_talk
from bridge.core.rooms import Role
from bridge.core.stops import asks_to_stop, is_bare_stop
from bridge.core.syntax import (
    STOPS,
    command_for_thumb,
    is_conversation_command,
    mistyped_chinese_name,
)
from bridge.core.vocabulary import COMMAND_CALLED, name_in, nearest_command
from bridge.relay.notices import visitor_link
from bridge.texts import Phrase, lines

_LONGEST_NAME = 30
_TAKE_A_KEY = ("login", "pair", "calendar")
_TAKE_NOTHING = ("on", "link", "unlink", "logout")
"""With more words, as in `!logout bob`, something less than all this was meant."""
_NOT_RUN_AS_A_QUESTION = (*_TAKE_NOTHING, "resume", "send", "drop", "forget")
_ASKS_FOR_HELP = ("help", "--help", "?", "帮助", "怎么用", "是什么", "是什么意思")


def holds_a_key(request: Request) -> bool:
    """What was said in a chat has been scrubbed already."""
    if request.room.role is Role.CONVERSATION:
        return False
    if request.invocation.name == "login":
        return login_holds_a_key(request)
    if request.invocation.name == "calendar":
        return holds_an_address(request)
    if not (request.invocation.name or request.said.card) and is_pasted_address(request.said.text):
        return True
    return request.services.keys(request.enrolment).are_in(request.said.text)


def command_for(request: Request, *, has_key: bool) -> Command:
    said, name = request.said, request.invocation.name[:_LONGEST_NAME]
    if not said.text:
        return pausing.stop_for_unreadable
    if request.room.role is Role.CONVERSATION:
        return _command_in_chat(request, name)
    if name and name not in COMMANDS:
        return _unknown(request, name)
    if has_key and name not in (*_TAKE_A_KEY, "off", "stop"):
        is_bare = not (name or said.card)
        if is_bare and request.enrolment and asks_to_stop(said.text):
            return pausing.stop
        return saying(Phrase("command.bare_token") if is_bare else Phrase("command.has_key"))
    if name:
        return _named(request, name)
    if said.is_slow and not said.is_typed:
        return sentences.narrow_stop
    if said.card and not is_bare_stop(said.text):
        thumb = command_for_thumb(said.text)
        return COMMANDS[thumb.removeprefix("!")] if thumb else verdicts.reply
    if request.enrolment and asks_to_stop(said.text):
        return sentences.stop
    slip = mistyped_chinese_name(said.text)
    answer = _unknown(request, slip) if slip else _without_its_sign(request)
    return partial(small_talk, answer_with=answer or answer_talk)


def _named(request: Request, name: str) -> Command:
    argument = request.argument.lower()
    if name in _NOT_RUN_AS_A_QUESTION and request.said.text.rstrip().endswith(("?", "？")):
        return saying(usage(name))
    if name not in STOPS and (argument.rstrip("?") or argument) in _ASKS_FOR_HELP:
        return saying(usage(name))
    if argument and name in _TAKE_NOTHING and request.enrolment:
        alone = Phrase("command.takes_nothing", name=request.command_name)
        return saying(lines(alone, usage(name)))
    return COMMANDS[name]


def _unknown(request: Request, name: str) -> Command:
    if meant := nearest_command(name):
        nearest = name_in(request.language, meant)
        return saying(Phrase("command.did_you_mean", name=name, nearest=nearest))
    return saying(Phrase("command.unknown", name=name))


def _without_its_sign(request: Request) -> Command | None:
    """A command's name by itself. It is run if it only shows something, and else explained."""
    name = COMMAND_CALLED.get(request.said.text.lower().strip(" /.。!！?？") or "help")
    is_owner = request.enrolment and request.is_admitted
    if name == "help" or (name == "status" and is_owner):
        return COMMANDS[name]
    return saying(usage(name)) if name else None


def _command_in_chat(request: Request, name: str) -> Command:
    if is_conversation_command(request.said.text, from_owner=request.sender == request.room.person):
        return COMMANDS["stop" if name == "off" else name]
    if not nearest_command(name):  # "!important" is talk.
        return saying(None)
    shown = name_in(request.language, name)
    return saying(Phrase("command.not_in_chat", name=shown, who=visitor_link(request.room)))


def saying(phrase: Phrase | None) -> Command:
    async def say(_: Request) -> Phrase | None:
        return phrase

    return say
