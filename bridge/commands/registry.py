"""Every command, in the sections and the order in which `!help` shows them."""

from functools import partial

from bridge.commands import (
    answers,
    backends,
    calendar,
    calls,
    circles,
    drafts,
    enrolment,
    exporting,
    first_run,
    forgetting,
    helping,
    linking,
    lists,
    modes,
    note_lists,
    notes,
    pairing,
    pausing,
    reports,
    schedule,
    status,
    trying,
    verdicts,
    wording,
)
from bridge.commands.request import Command, Request
from bridge.texts import Phrase


async def show_help(request: Request) -> Phrase:
    return helping.help_for(request, SECTIONS)


SECTIONS: dict[str, dict[str, Command]] = {
    "basics": {
        "login": enrolment.login,
        "start": first_run.start,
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
        "calls": calls.calls,
    },
    "knowledge": {
        "note": notes.note,
        "notes": note_lists.notes,
        "unnote": notes.unnote,
        "circle": circles.circle,
        "calendar": calendar.calendar,
        "try": trying.try_out,
    },
    "control": {
        "mode": modes.mode,
        "pause": pausing.pause,
        "resume": pausing.resume,
        "takeover": pausing.takeover,
        "recap": backends.recap,
    },
    "drafts": {
        "send": verdicts.send,
        "drop": verdicts.drop,
        "say": drafts.say,
        "redo": drafts.redo,
        "answer": answers.answer,
    },
    "schedule": {
        "hours": schedule.hours,
        "timezone": schedule.timezone,
        "away": schedule.away,
    },
    "people": {
        "allow": partial(lists.list_people, is_allowed=True),
        "block": partial(lists.list_people, is_allowed=False),
        "unlist": partial(lists.list_people, is_allowed=None),
        "audience": lists.audience,
    },
    "linking": {
        "link": linking.link,
        "verify": linking.verify,
        "strangers": linking.strangers,
        "bridged": linking.bridged,
        "unlink": linking.unlink,
        "pair": pairing.pair,
    },
    "privacy": {
        "label": wording.label,
        "export": exporting.export,
        "forget": forgetting.forget,
        "logout": enrolment.logout,
    },
}
COMMANDS = {name: command for commands in SECTIONS.values() for name, command in commands.items()}
