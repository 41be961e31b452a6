"""Having a model translate a sentence into commands. Nothing that it writes is trusted."""

import re
from collections.abc import Iterable
from dataclasses import replace

from bridge.commands.calendar import holds_an_address
from bridge.commands.helping import usage
from bridge.commands.people import conversations
from bridge.commands.request import Request
from bridge.commands.spending import asking_a_model
from bridge.companions.openai.plain import complete
from bridge.config import OpenAiBackend
from bridge.core.syntax import parse_command
from bridge.core.vocabulary import name_in
from bridge.texts.times import moment_phrase

MOST_COMMANDS = 5
LONGEST_COMMAND = 1000
OFFERED = (
    *("status", "on", "off", "stop", "digest", "why", "lang", "help", "persona", "voice"),
    *("note", "notes", "unnote", "circle", "calendar", "try", "mode", "pause", "resume"),
    *("takeover", "recap", "hours", "timezone", "away", "allow", "block", "unlist", "audience"),
    *("strangers", "bridged", "label", "calls"),
)
"""None of these handles a key or a device, erases a chat, or gives the owner's word on a card."""

_INSTRUCTIONS = """\
A bot answers a person's chat messages for them. Translate what that person says into the bot's \
commands.

{commands}

Write at most {most} commands, one to a line, and nothing else. Keep names, and the text of a \
note, as they were written. What is meant for only some people needs `!note for <who>: <text>`. \
If no command fits, write NONE.

Examples:
answer for me on weekday evenings after six -> !hours mon-fri 18:00-24:00
I'm on holiday until Monday -> !away until monday
don't answer Sam for two days -> !pause Sam for 2d
只告诉小王：我周五在家 -> !note for 小王: 我周五在家
what a nice day -> NONE

It is now {now}."""
_MARKUP = re.compile(r"(?:[-*•]|\d{1,2}[.)])? ?(`{0,3})(.*?)\1")
_PLAIN_NAME = re.compile(r"[A-Za-z]{0,12}|\w{1,4}")
_ID = re.compile(r"@[!-9;-~]{1,255}:[a-z0-9.-]{0,255}[a-z0-9](?::[0-9]+)?", re.IGNORECASE)
_STAND_IN = re.compile(r"Person_\d+", re.IGNORECASE)


def backend_for(request: Request) -> OpenAiBackend | None:
    config = request.services.config
    name = config.assistant.backend
    backend = config.backends[name] if name in config.backends_for(request.sender) else None
    return backend if request.is_admitted and isinstance(backend, OpenAiBackend) else None


async def translate(request: Request, backend: OpenAiBackend, sentence: str) -> list[str]:
    """Call it outside the transaction. Raises a `CompanionError` if the model fails."""
    owner = request.owner
    async with request:  # Which ends its transaction.
        names = [room.visitor_name or "" for room in await conversations(request)]
    sentence, hidden = _without_names(sentence, [*names, *_ID.findall(sentence)])
    name = request.services.config.assistant.backend
    assert name, "`backend_for` has found it"
    own_key = owner.token if owner.backend == name and not owner.fault else ""
    instructions = _INSTRUCTIONS.format(
        commands="\n".join(usage(name).plain() for name in OFFERED),
        most=MOST_COMMANDS,
        now=moment_phrase(request.now, owner.rules.zone).plain(),
    )
    async with asking_a_model(request, name, own_key) as meter:
        answer = await complete(backend, own_key, instructions, sentence, meter)
    answer = _STAND_IN.sub(lambda found: hidden.get(found[0].title(), found[0]), answer)
    found = (_command_in(request, line) for line in answer.splitlines())
    return list(dict.fromkeys(filter(None, found)))[:MOST_COMMANDS]


def as_if_typed(request: Request, text: str) -> Request:
    """For reading a command's arguments, outside the request's own transaction."""
    return replace(request, said=replace(request.said, text=text))


def spelled(language: str, name: str, rest: str = "") -> str:
    """With its name in the owner's language, unless it would then be read as another command."""
    own = f"!{name_in(language, name)} {rest}".rstrip()
    read = parse_command(own)
    return own if read and (read.name, read.rest) == (name, rest) else f"!{name} {rest}".rstrip()


def _without_names(sentence: str, names: Iterable[str]) -> tuple[str, dict[str, str]]:
    """A mention leaves a name or an id in the text, and a visitor can make a sentence of either."""
    hidden: dict[str, str] = {}
    for name in sorted(names, key=len, reverse=True):
        if name in sentence and any(map(str.isalpha, name)) and not _PLAIN_NAME.fullmatch(name):
            hidden[stand_in := f"Person_{len(hidden) + 1}"] = name
            sentence = sentence.replace(name, stand_in)
    return sentence, hidden


def _command_in(request: Request, line: str) -> str | None:
    """A character that cannot be seen would make it another command than the one shown."""
    line = " ".join(line.split())
    if len(line) > LONGEST_COMMAND or not line.isprintable():
        return None
    found = _MARKUP.fullmatch(line)
    command = parse_command(found[2]) if found and found[2].startswith(("!", "！")) else None
    if command is None or command.name not in OFFERED:
        return None
    text = spelled(request.language, command.name, command.rest)
    has_address = command.name == "calendar" and holds_an_address(as_if_typed(request, text))
    return None if has_address or request.services.keys(request.owner).are_in(text) else text
