"""`dailiao owners …`."""

import json
from typing import Annotated

import typer

from bridge.cli.conventions import (
    DEFAULT_CONFIG,
    AsJson,
    ConfigFile,
    Yes,
    cell,
    complete,
    confirm,
    failing_plainly,
    print_rows,
)
from bridge.config import load_config
from bridge.operating import bans
from bridge.operating.owner_lists import describe_owner, list_owners
from bridge.operating.owners import find_owner, remove_owner

owners = typer.Typer(help="See, ban or remove the people who are enrolled.", no_args_is_help=True)
Person = Annotated[str, typer.Argument(help="Their Matrix id, like @ann:example.org.")]


@owners.command("list")
def show_all(config: ConfigFile = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Show each owner, with their state and their turns of the last 24 hours."""
    with failing_plainly():
        rows = complete(list_owners(load_config(config)))
    print_rows(rows, as_json, "Nobody is enrolled. A person enrols by sending !login to the bot.")


@owners.command()
def show(user: Person, config: ConfigFile = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Show how one owner stands, and none of their words."""
    with failing_plainly():
        facts = complete(describe_owner(load_config(config), user))
    if as_json:
        typer.echo(json.dumps(facts, indent=2))
        return
    width = max(map(len, facts))
    for name, fact in facts.items():
        typer.echo(f"{name.ljust(width)}  {cell(fact)}")


@owners.command()
def ban(user: Person, config: ConfigFile = DEFAULT_CONFIG, yes: Yes = False) -> None:
    """Stop someone's companion, and keep them from enrolling. Nothing of theirs is erased."""
    with failing_plainly():
        settings = load_config(config)
        person, is_enrolled = complete(bans.find_anyone(settings, user))
        if not yes:
            confirm(f"Ban {person}{'' if is_enrolled else ', who is not enrolled'}?")
        is_new = complete(bans.ban(settings, person))
    if not is_new:
        typer.echo(f"{person} was banned already.")
    elif is_enrolled:
        typer.echo(
            f"Banned {person}. Their companion has stopped, and the bot will tell them.\n"
            "A linked device is signed out after a day. `dailiao owners remove` erases their data."
        )
    else:
        typer.echo(f"Banned {person}, who is not enrolled. If you meant an owner, check the id.")


@owners.command()
def unban(user: Person, config: ConfigFile = DEFAULT_CONFIG, _yes: Yes = False) -> None:
    """Lift a ban. What was written meanwhile stays unanswered."""
    with failing_plainly():
        settings = load_config(config)
        person = complete(bans.unban(settings, user))
    typer.echo(f"{person} is no longer banned.")
    if not settings.backends_for(person):
        typer.echo("The config still admits them to no backend: see access.owners.")


@owners.command()
def remove(user: Person, config: ConfigFile = DEFAULT_CONFIG, yes: Yes = False) -> None:
    """Erase an owner's token, settings and chats, and sign their linked device out."""
    with failing_plainly():
        settings = load_config(config)
        owner, is_linked = complete(find_owner(settings, user))
        if not yes:
            device = ", and sign their linked device out" if is_linked else ""
            confirm(f"Erase the token, settings and chats of {owner.id} for good{device}?")
        remains = complete(remove_owner(settings, owner))
    typer.echo("\n".join([f"Removed {owner.id}. The bot will tell them.", *remains]))
    if settings.may_enrol(owner.id) and not owner.barred_at:
        typer.echo("They can enrol again, unless you ban them with `dailiao owners ban`.")
