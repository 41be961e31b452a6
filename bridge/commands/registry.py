"""Every command, in the order in which `!help` shows them."""

from bridge.commands import enrolment, linking, pairing, status, switch
from bridge.commands.request import Command, Request
from bridge.texts import Phrase, lines


async def show_help(request: Request) -> Phrase:
    return lines(
        Phrase("help.heading"),
        *(Phrase(f"help.{name}") for name in COMMANDS),
        Phrase("help.footer", bot=request.services.bot.user),
    )


COMMANDS: dict[str, Command] = {
    "login": enrolment.login,
    "status": status.status,
    "on": switch.on,
    "off": switch.off,
    "link": linking.link,
    "verify": linking.verify,
    "strangers": linking.strangers,
    "bridged": linking.bridged,
    "unlink": linking.unlink,
    "pair": pairing.pair,
    "logout": enrolment.logout,
    "help": show_help,
}
