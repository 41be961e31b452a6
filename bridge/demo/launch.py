"""Starts the demo's parts, and stops them.

    terminal ─► two people ─► Synapse ◄─ the bridge ─► the simulator, or Pouchy

Only Synapse is another process, and it cannot outlive this one.
"""

import asyncio
import os
import secrets
import socket
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError

from bridge.app import serve
from bridge.config import Config
from bridge.config.models import PouchyBackend
from bridge.core.ids import UserId
from bridge.demo.chat import Chat
from bridge.demo.homeserver import Homeserver
from bridge.demo.invited import InvitedScene
from bridge.demo.keyboard import Keyboard, key_by_key
from bridge.demo.person import Person
from bridge.demo.pouchy import Simulator
from bridge.demo.scene import DemoError, Scene
from bridge.demo.screen import Screen
from bridge.demo.smalltalk import smalltalk

_NAMES = ("Alice", "Bob", "dailiao")
_TURNS_PER_MINUTE = 100
"""Piped lines come faster than anyone types."""


async def run_demo(token: str | None, url: str | None) -> None:
    """With a token, the companion is the one at `url`, or at the live service."""
    screen = Screen()
    async with AsyncExitStack() as stack:
        if token is not None:
            backend = _backend(url)
            source = f"The replies come from {backend.base_url}, and count against your token."
        elif url is not None:
            raise DemoError("--pouchy-url needs --pouchy-token. Leave both out for the simulator.")
        else:
            simulator = await stack.enter_async_context(Simulator())
            simulator.script = smalltalk
            backend, token = _backend(simulator.url), simulator.issue_token()
            source = "The replies are scripted: Pouchy is simulated. All else is real."

        screen.remark("Starting a homeserver and the bridge…")
        directory = Path(stack.enter_context(TemporaryDirectory(prefix="dailiao-demo-")))
        homeserver = Homeserver(directory / "synapse")
        stack.callback(homeserver.stop)
        await _start(homeserver)
        await _play(homeserver, directory / "data", backend, token, source, screen)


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


async def _play(
    homeserver: Homeserver,
    data_dir: Path,
    backend: PouchyBackend,
    token: str,
    source: str,
    screen: Screen,
) -> None:
    password = secrets.token_hex(6)
    names = {homeserver.register(name.lower(), password, name): name for name in _NAMES}
    alice, bob, bot = names
    config = _config(homeserver, bot, password, data_dir, backend)
    async with (
        asyncio.TaskGroup() as tasks,
        Person(homeserver.url, alice, password) as owner,
        Person(homeserver.url, bob, password) as visitor,
    ):
        bridge = tasks.create_task(serve(config))
        try:
            scene = await InvitedScene.open(owner, visitor, bot, names, token)
        except TimeoutError:
            raise DemoError("The bot did not answer in time. Is this machine very busy?") from None
        screen.welcome(source, homeserver.url, {alice: password, bob: password})
        await _chat(scene, screen)
        bridge.cancel()


async def _chat(scene: Scene, screen: Screen) -> None:
    with ExitStack() as stack:
        keyboard = Keyboard()
        if os.isatty(0) and screen.is_terminal:
            stack.enter_context(key_by_key())
            stack.enter_context(screen.prompting())
            keyboard = Keyboard(echo=screen.show_draft)
        await Chat(scene, keyboard, screen).run()


def _backend(url: str | None) -> PouchyBackend:
    if url is None:
        return PouchyBackend(type="pouchy")
    try:
        return PouchyBackend(type="pouchy", base_url=url)
    except ValidationError:
        raise DemoError("--pouchy-url must be an address like https://www.pouchy.ai.") from None


def _config(
    homeserver: Homeserver, bot: UserId, password: str, data_dir: Path, backend: PouchyBackend
) -> Config:
    """Not read from a file, so that no DAILIAO_ variable can point the demo at a real store."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    return Config.model_validate(
        {
            "matrix": {"homeserver": homeserver.url, "user_id": bot, "password": password},
            "data_dir": str(data_dir),
            "backends": {"pouchy": backend},
            "limits": {"turns_per_visitor_per_minute": _TURNS_PER_MINUTE},
            "http": {"listen": f"127.0.0.1:{port}"},
        }
    )
