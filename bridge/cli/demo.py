"""`dailiao demo`."""

import asyncio
import signal
from contextlib import suppress
from typing import Annotated

import typer
import uvloop

from bridge.cli.conventions import fail, until_signalled
from bridge.demo.homeserver import HomeserverError
from bridge.demo.launch import run_demo
from bridge.demo.scene import DemoError
from bridge.logs import configure_logging
from bridge.web.server import ListenError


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
        with suppress(asyncio.CancelledError):
            uvloop.run(until_signalled(job, signal.SIGHUP))
    except* (DemoError, HomeserverError, ListenError) as mistakes:
        fail(mistakes)
