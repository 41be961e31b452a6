"""`dailiao owners list` and `dailiao owners remove`."""

from typing import Annotated

import typer

from bridge.cli.conventions import (
    DEFAULT_CONFIG,
    AsJson,
    ConfigFile,
    Yes,
    complete,
    confirm,
    failing_plainly,
    print_rows,
)
from bridge.config import Config, load_config
from bridge.core.devices import Trust
from bridge.core.reasons import Reason
from bridge.operating.owners import Entry, find_owner, list_owners, remove_owner
from bridge.relay.accounts.admission import as_admitted

owners = typer.Typer(help="List or remove the people who are enrolled.", no_args_is_help=True)


@owners.command("list")
def show(
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Show each owner, with their state and their turns of the last 24 hours."""
    with failing_plainly():
        settings = load_config(config)
        rows = [_row(settings, entry) for entry in complete(list_owners(settings))]
    print_rows(rows, as_json, "Nobody is enrolled. A person enrols by sending !login to the bot.")


@owners.command()
def remove(
    user: Annotated[str, typer.Argument(help="Their Matrix id, like @ann:example.org.")],
    config: ConfigFile = DEFAULT_CONFIG,
    yes: Yes = False,
) -> None:
    """Erase an owner's token, settings and chats, and sign their linked device out."""
    with failing_plainly():
        settings = load_config(config)
        entry = complete(find_owner(settings, user))
        if not yes:
            device = ", and sign their linked device out" if entry.is_linked else ""
            confirm(f"Erase the token, settings and chats of {entry.owner.id} for good{device}?")
        remains = complete(remove_owner(settings, entry.owner))
    typer.echo("\n".join([f"Removed {entry.owner.id}. The bot will tell them.", *remains]))
    if settings.may_enrol(entry.owner.id):
        typer.echo("They can enrol again, unless you leave them out of access.owners.")


def _row(config: Config, entry: Entry) -> dict[str, str | int]:
    owner, admitted = entry.owner, as_admitted(entry.owner, config)
    if admitted is None:
        state = "shut_out"
    elif not entry.has_control_room:
        state = Reason.NO_CONTROL_ROOM
    else:
        state = admitted.fault or ("on" if owner.is_on else "off")
    link = "unsigned" if entry.trust is Trust.UNSIGNED else "yes"
    return {
        "owner": owner.id,
        "backend": owner.backend,
        "state": state,
        "mode": owner.rules.mode,
        "linked": link if entry.is_linked else "no",
        "chats": entry.chats,
        "turns_24h": entry.turns,
    }
