"""`!help`: the few commands that matter first, and the rest by topic."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches

from bridge.commands.request import Request
from bridge.core.vocabulary import COMMAND_CALLED, nearest_command, spellings
from bridge.texts import Phrase, lines

_FOR_NEWCOMERS = ("login", "status", "mode", "pause", "digest")
_FOR_OWNERS = ("status", "note", "try", "mode", "pause", "resume", "digest")


def help_for(request: Request, topics: Mapping[str, Collection[str]]) -> Phrase:
    wanted = request.argument.lower().strip("!?.")
    called = {each: name for name in (*topics, "all") for each in spellings(name)}
    near = get_close_matches(wanted, called, n=1, cutoff=0.8)
    if near and wanted not in COMMAND_CALLED:
        shown = [name for name in topics if called[near[0]] in (name, "all")]
        return lines(*(lines(Phrase(f"section.{it}"), *map(usage, topics[it])) for it in shown))
    if command := nearest_command(wanted):
        return usage(command)
    return lines(
        Phrase("help.heading"),
        *map(usage, _FOR_OWNERS if request.enrolment else _FOR_NEWCOMERS),
        Phrase("help.topics"),
        Phrase("help.footer", bot=request.services.bot.user),
    )


def usage(command: str) -> Phrase:
    return Phrase(f"help.{command}")
