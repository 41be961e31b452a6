"""Every command, in the sections and the order in which `!help` shows them."""

from functools import partial

from bridge.commands import (
    audience,
    backends,
    drafts,
    enrolment,
    forgetting,
    linking,
    modes,
    pairing,
    pausing,
    reports,
    schedule,
    status,
    wording,
)
from bridge.commands.request import Command, Request
from bridge.texts import Phrase, lines


async def show_help(request: Request) -> Phrase:
    wanted = request.argument.lower().lstrip("!")
    if wanted in COMMANDS:
        return Phrase(f"help.{wanted}")
    told = [Phrase("help.heading")]
    for section, commands in SECTIONS.items():
        told += [Phrase(f"section.{section}"), *(Phrase(f"help.{name}") for name in commands)]
    return lines(*told, Phrase("help.footer", bot=request.services.bot.user))


SECTIONS: dict[str, dict[str, Command]] = {
    "basics": {
        "login": enrolment.login,
        "status": status.status,
        "on": pausing.on,
        "off": pausing.off,
        "stop": pausing.stop,
        "digest": reports.digest,
        "why": reports.why,
        "lang": wording.lang,
        "help": show_help,
    },
    "companion": {
        "backends": backends.backends,
        "persona": backends.persona,
        "voice": backends.voice,
    },
    "control": {
        "mode": modes.mode,
        "pause": pausing.pause,
        "resume": pausing.resume,
        "takeover": pausing.takeover,
        "recap": pausing.recap,
        "send": drafts.send,
        "drop": drafts.drop,
        "say": drafts.say,
    },
    "when_and_who": {
        "hours": schedule.hours,
        "timezone": schedule.timezone,
        "away": schedule.away,
        "allow": partial(audience.list_people, is_allowed=True),
        "block": partial(audience.list_people, is_allowed=False),
        "unlist": partial(audience.list_people, is_allowed=None),
        "audience": audience.audience,
    },
    "linking": {
        "link": linking.link,
        "verify": linking.verify,
        "strangers": linking.strangers,
        "bridged": linking.bridged,
        "unlink": linking.unlink,
        "pair": pairing.pair,
    },
    "privacy": {"label": wording.label, "forget": forgetting.forget, "logout": enrolment.logout},
}
COMMANDS = {name: command for commands in SECTIONS.values() for name, command in commands.items()}

SYNONYMS = {
    "approve": "send",
    "reject": "drop",
    "unblock": "unlist",
    "language": "lang",
    "tz": "timezone",
}
"""Words that people reach for. They get a pointer to the command, as a slip of the finger does."""
