"""The list of the commands, which are in the modules beside it."""

from importlib.metadata import version
from typing import Annotated

import typer

from bridge.cli import check, init, owners, run, store, usage, visitors, why

cli = typer.Typer(
    help="Lets your AI companion answer your Matrix direct messages.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They would show local variables, and those hold secrets.
)


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        typer.echo(f"dailiao {version('dailiao')}")
        raise typer.Exit


@cli.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


cli.command()(init.init)
cli.command()(check.check)
cli.command()(run.run)
cli.command()(usage.usage)
cli.command()(store.backup)
cli.command()(store.copy_database)
cli.command()(store.rotate_key)
cli.add_typer(owners.owners, name="owners")
cli.add_typer(visitors.visitors, name="visitors")
cli.command()(why.why)
cli.command("registration")(init.print_registration)
cli.command()(run.demo)
