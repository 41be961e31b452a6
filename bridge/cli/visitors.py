"""`dailiao visitors show`, `export` and `erase`."""

from pathlib import Path
from typing import Annotated

import typer

from bridge.cli.conventions import (
    DEFAULT_CONFIG,
    FAILURE,
    AsJson,
    ConfigFile,
    Yes,
    complete,
    confirm,
    fail,
    failing_plainly,
    print_rows,
)
from bridge.cli.terminal import inert, print_lines
from bridge.config import load_config
from bridge.operating.visitors import Holding, Visitor, find_visitor
from bridge.operating.visitors.erasure import erase_everywhere
from bridge.operating.visitors.export import export_visitor, save
from bridge.relay.exports import as_json as to_json

visitors = typer.Typer(
    help="Show, export or erase what is held of someone who writes to owners.", no_args_is_help=True
)
VisitorId = Annotated[str, typer.Argument(help="Their Matrix id, like @bob:example.org.")]


@visitors.command()
def show(user: VisitorId, config: ConfigFile = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Show with whom they have chats, and how much is held. It shows no text."""
    with failing_plainly():
        visitor = complete(find_visitor(load_config(config), user))
    rows = [{"owner": inert(owner)} | _counts(held) for owner, held in visitor.holdings.items()]
    print_rows(rows, as_json, inert(_nothing_held(visitor)))


@visitors.command()
def export(
    user: VisitorId,
    config: ConfigFile = DEFAULT_CONFIG,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new file, which only you can read.")
    ] = None,
) -> None:
    """Print, as JSON, what they have said and been sent. It has no owner's private matters."""
    with failing_plainly():
        settings = load_config(config)
        visitor = complete(find_visitor(settings, user))
        found = complete(export_visitor(settings, visitor.id))
        if output:
            save(found, output)
    if not visitor.holdings:
        print_lines(_nothing_held(visitor), err=True)
    # Escaped, since a terminal obeys characters that JSON lets pass.
    typer.echo(f"Wrote {output}." if output else to_json(found, ensure_ascii=True))


@visitors.command()
def erase(user: VisitorId, config: ConfigFile = DEFAULT_CONFIG, yes: Yes = False) -> None:
    """Erase their chats with every owner, and ask every backend to forget them."""
    with failing_plainly():
        settings = load_config(config)
        visitor = complete(find_visitor(settings, user))
        if not visitor.holdings:
            print_lines(f"{_nothing_held(visitor)} Nothing was changed.")
            return
        if not yes:
            owners = ", ".join(visitor.holdings)
            confirm(inert(f"Erase the chats of {visitor.id} with {owners} for good?"))
        erasing = erase_everywhere(settings, visitor.id)
        done = complete(erasing, "Interrupted. Run this again to finish.")
    print_lines(
        f"Erased the chats of {visitor.id} with {', '.join(done.owners)}.",
        "This could not be erased:",
        *(f"- {each}" for each in done.remains),
    )
    if done.failures:
        fail(inert(" ".join([*done.failures, "Run this again to finish."])), FAILURE)


def _counts(held: Holding) -> dict[str, object]:
    return {
        "chats": len(held.rooms),
        "messages": held.messages,
        "replies": held.replies,
        "turns": held.turns,
        "calls": held.calls,
        "meetings": len(held.meetings),
        "opted_out": held.is_opted_out,
        "pairing": held.pairing_until is not None,
    }


def _nothing_held(visitor: Visitor) -> str:
    hint = f" Did you mean {visitor.nearest}?" if visitor.nearest else ""
    return f"No chat with {visitor.id} is held.{hint}"
