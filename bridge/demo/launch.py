"""Starts the demo's parts, and stops them.

    terminal ─► two people ─► Synapse ◄─ the bridge ─► the simulator, Pouchy, or a model
                                             └─► Alice's calendar

Only Synapse is another process, and it cannot outlive this one.
"""

import asyncio
import os
import secrets
import sys
import webbrowser
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, ExitStack, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bridge.app import serve
from bridge.config import Backend, Config
from bridge.config.models import Sources
from bridge.core.ids import UserId
from bridge.core.wire import Json
from bridge.demo.calendar import serving_calendar
from bridge.demo.chat import Chat
from bridge.demo.client import Client
from bridge.demo.homeserver import Homeserver
from bridge.demo.keyboard import Keyboard, key_by_key
from bridge.demo.phone import serving_phone
from bridge.demo.ports import bypass_proxy
from bridge.demo.rooms import People, Rooms, open_rooms
from bridge.demo.scene import DemoError, says
from bridge.demo.screen import Screen
from bridge.demo.source import Source
from bridge.matrix.registration import registration

_NAMES = ("Alice", "Bob", "dailiao")
_BOT = UserId("@dailiao:localhost")
_RING = "2s"
_TURNS_PER_MINUTE = 100
"""Piped lines come faster than anyone types."""


async def run_demo(
    replies: AbstractAsyncContextManager[Source], calling: Json, *, is_linked: bool
) -> None:
    """`calling` holds the config's sections for calls. With none, there is no phone."""
    screen, password = Screen(), secrets.token_hex(6)
    async with AsyncExitStack() as stack:
        source = await stack.enter_async_context(replies)
        screen.remark("Starting a homeserver and the bridge…")
        directory = Path(stack.enter_context(TemporaryDirectory(prefix="dailiao-demo-")))
        appservice = directory / "registration.yaml"
        homeserver = Homeserver(
            directory / "synapse", overrides={"app_service_config_files": [str(appservice)]}
        )
        bypass_proxy(homeserver.url)
        calendar = await stack.enter_async_context(serving_calendar())
        config = _config(homeserver, password, directory, source.backend, calendar, calling)
        assert config.matrix.appservice_token
        token = config.matrix.appservice_token.get_secret_value()
        appservice.write_text(registration(config, token))
        stack.callback(homeserver.stop)
        await _start(homeserver)

        people = await stack.enter_async_context(_people(homeserver, config, password))
        try:
            rooms = await open_rooms(people, source, calendar, is_linked=is_linked)
        except TimeoutError:
            raise DemoError("The bot did not answer in time. Is this machine very busy?") from None
        logins = {str(each.id): f"password {password}" for each in (people.owner, people.visitor)}
        details = {"homeserver": homeserver.url, **logins, **source.extras}
        screen.welcome(source.description, details, is_linked=is_linked)
        if calling:
            await _offer_phone(await stack.enter_async_context(serving_phone(rooms)), rooms, screen)
        await _chat(rooms, screen)


async def _offer_phone(address: str, rooms: Rooms, screen: Screen) -> None:
    if not says(answer := await rooms.command(f"!calls on {_RING}"), "calls.on"):
        raise DemoError(f"The owner could not turn calls on. The bot said:\n{answer}")
    screen.remark(f"Call Alice at {address}")
    # Without a desktop, a text browser would take this terminal.
    if screen.is_terminal and (sys.platform == "darwin" or "DISPLAY" in os.environ):
        await asyncio.to_thread(webbrowser.open, address)


async def _start(homeserver: Homeserver) -> None:
    starting = asyncio.create_task(asyncio.to_thread(homeserver.start))
    try:
        await asyncio.wait([starting])
    except asyncio.CancelledError:
        # A thread cannot be cancelled, and this one writes files. It ends once Synapse has.
        while not starting.done():
            homeserver.stop()
            await asyncio.wait([starting], timeout=0.05)
        starting.exception()
        raise
    starting.result()


@asynccontextmanager
async def _people(homeserver: Homeserver, config: Config, password: str) -> AsyncIterator[People]:
    """The two people, signed in, and the bridge, running."""
    names = {homeserver.register(name.lower(), password, name): name for name in _NAMES}
    alice, bob, bot = names
    owner, visitor = Client(homeserver.url, alice), Client(homeserver.url, bob)
    async with asyncio.TaskGroup() as tasks, owner.signed_in(password), visitor.signed_in(password):
        bridge = tasks.create_task(serve(config))
        yield People(owner, visitor, bot, names)
        bridge.cancel()


async def _chat(rooms: Rooms, screen: Screen) -> None:
    with ExitStack() as stack:
        keyboard = Keyboard()
        if os.isatty(0) and screen.is_terminal:
            stack.enter_context(key_by_key())
            stack.enter_context(screen.prompting())
            keyboard = Keyboard(echo=screen.show_draft)
        await Chat(rooms, keyboard, screen).run()


def _config(
    homeserver: Homeserver,
    password: str,
    directory: Path,
    backend: Backend,
    calendar: str,
    calling: Json,
) -> Config:
    """Not read from a file, so that no DAILIAO_ variable can point the demo at a real store."""
    return Config.model_validate(
        {
            "matrix": {
                "homeserver": homeserver.url,
                "user_id": _BOT,
                "password": password,
                "appservice_token": secrets.token_hex(),
            },
            "data_dir": str(directory / "data"),
            "backends": {backend.type: backend},
            "calendar": {"private_hosts": [calendar]},
            "limits": {"turns_per_visitor_per_minute": _TURNS_PER_MINUTE},
            "http": {"listen": "127.0.0.1:0"},
            **calling,
        },
        context=Sources(directory / "config.yaml"),  # The key is generated in that folder.
    )
