"""The command line."""

import asyncio
import gc
import os
import resource
import signal
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from importlib.metadata import version
from typing import Annotated, Any

import typer
import uvloop

from bridge.app import serve
from bridge.cli import check, init, owners, store
from bridge.cli.conventions import DEFAULT_CONFIG, ConfigFile, fail
from bridge.config import ConfigError, load_config
from bridge.demo.homeserver import HomeserverError
from bridge.demo.launch import run_demo
from bridge.demo.scene import DemoError
from bridge.logs import configure_logging
from bridge.matrix.credentials import SignInError
from bridge.matrix.registration import registration
from bridge.store import StoreError
from bridge.web.server import ListenError

_SECONDS_TO_STOP = 7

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


@cli.command()
def run(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Migrate the database, sign in and serve until SIGTERM."""
    try:
        settings = load_config(config)
        configure_logging(settings.log.level, settings.log.format)
        _make_room_for_streams()
        uvloop.run(_until_signalled(serve(settings), on_signal=_limit_the_stop))
    except* (ConfigError, StoreError, SignInError, ListenError) as mistakes:
        fail(mistakes)


cli.command()(store.backup)
cli.command()(store.copy_database)
cli.command()(store.rotate_key)
cli.add_typer(owners.owners, name="owners")


@cli.command("registration")
def print_registration(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Print the homeserver's registration file, with which !link needs no sign-in."""
    try:
        settings = load_config(config)
    except ConfigError as mistake:
        fail(mistake)
    if settings.matrix.appservice_token is None:
        fail(
            "matrix.appservice_token is not set. Put a long random secret there, such as the "
            "output of `openssl rand -hex 32`, and run this again."
        )
    typer.echo(
        registration(settings, settings.matrix.appservice_token.get_secret_value()), nl=False
    )


@cli.command()
def demo(
    pouchy_token: Annotated[
        str | None, typer.Option(help="Talk to your own companion, on the live service.")
    ] = None,
    pouchy_url: Annotated[
        str | None, typer.Option(help="Where that token is used, if not on the live service.")
    ] = None,
    openai_url: Annotated[
        str | None, typer.Option(help="Talk to a model, at this OpenAI-compatible address.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="The name of the model there.")] = None,
    invited: Annotated[
        bool, typer.Option("--invited", help="Invite the bot into the chat, instead of linking.")
    ] = False,
) -> None:
    """Chat with a companion, through the bridge and a homeserver on this machine."""
    try:
        configure_logging("error", "text")
        job = run_demo(pouchy_token, pouchy_url, openai_url, model, is_linked=not invited)
        # SIGHUP too, so that closing the terminal leaves no files behind.
        uvloop.run(_until_signalled(job, signal.SIGHUP))
    except* (DemoError, HomeserverError, ListenError) as mistakes:
        fail(mistakes)


def _make_room_for_streams() -> None:
    """Each is an open file, and with thousands the collector's defaults do little but scan."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError):  # macOS names a limit that it does not grant.
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    gc.freeze()
    gc.set_threshold(50_000, 50, 100)


def _limit_the_stop() -> None:
    """A hung peer can stall the tidying up for ever. To the store this exit is a crash: no loss."""
    limit = threading.Timer(_SECONDS_TO_STOP, os._exit, [0])
    limit.daemon = True
    limit.start()


async def _until_signalled(
    job: Coroutine[Any, Any, None],
    *others: signal.Signals,
    on_signal: Callable[[], None] = lambda: None,
) -> None:
    task = asyncio.create_task(job)

    def stop() -> None:
        on_signal()
        task.cancel()

    for number in (signal.SIGTERM, signal.SIGINT, *others):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    with suppress(asyncio.CancelledError):
        await task


def main() -> None:
    cli()
