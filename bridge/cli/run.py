"""`dailiao run` and `dailiao demo`: the commands that go on until they are stopped."""

import asyncio
import gc
import os
import signal
import threading
from contextlib import suppress
from typing import Annotated

import typer
import uvloop

from bridge import metrics, open_files
from bridge.app import serve
from bridge.cli.conventions import DEFAULT_CONFIG, ConfigFile, fail, until_signalled
from bridge.config import ConfigError, load_config
from bridge.demo.homeserver import HomeserverError
from bridge.demo.launch import run_demo
from bridge.demo.scene import DemoError
from bridge.demo.source import open_source, sections_for_calls
from bridge.log_queue import LogQueue
from bridge.logs import configure_logging
from bridge.matrix.credentials import SignInError
from bridge.store import StoreError
from bridge.web.server import ListenError

_SECONDS_TO_STOP = 7
_STANDARD_ERROR = 2


def run(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Migrate the database, sign in and serve until SIGTERM."""
    lines = LogQueue(_STANDARD_ERROR, on_drop=metrics.LOG_LINES_DROPPED.inc)
    try:
        settings = load_config(config)
        configure_logging(settings.log.level, settings.log.format, lines.write)
        _make_room_for_streams()
        with suppress(asyncio.CancelledError):
            uvloop.run(until_signalled(serve(settings), on_signal=_limit_the_stop))
    except* (ConfigError, StoreError, SignInError, ListenError) as mistakes:
        lines.close()  # The mistake is to be the last line.
        fail(mistakes)


def _make_room_for_streams() -> None:
    """Each is an open file, and with thousands the collector's defaults do little but scan."""
    open_files.raise_limit()
    gc.freeze()
    gc.set_threshold(50_000, 50, 100)


def _limit_the_stop() -> None:
    """A hung peer can stall the tidying up for ever. To the store this exit is a crash: no loss."""
    limit = threading.Timer(_SECONDS_TO_STOP, os._exit, [0])
    limit.daemon = True
    limit.start()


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
    call: Annotated[
        bool, typer.Option("--call", help="Also open a page from which to call the companion.")
    ] = False,
    speech_url: Annotated[
        str | None, typer.Option(help="For --call: a server for transcription and speech.")
    ] = None,
) -> None:
    """Chat with a companion, through the bridge and a homeserver on this machine."""
    try:
        configure_logging("error", "text")
        replies = open_source(pouchy_token, pouchy_url, openai_url, model)
        calling = {}
        if call or speech_url is not None:
            calling = sections_for_calls(
                speech_url, has_own_voice=pouchy_token is not None, is_linked=not invited
            )
        job = run_demo(replies, calling, is_linked=not invited)
        # SIGHUP too, so that closing the terminal leaves no files behind.
        with suppress(asyncio.CancelledError):
            uvloop.run(until_signalled(job, signal.SIGHUP))
    except* (DemoError, HomeserverError, ListenError) as mistakes:
        fail(mistakes)
