"""One measure's world: it starts and ends the contestants, each with a simulator of its own."""

import asyncio
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.profiles import by_package, profiling
from benchmarks.standin import StandIn, stand_in
from benchmarks.synapse import Synapse, synapse
from benchmarks.venue import PASSWORD, BenchmarkError, Venue
from bridge.demo.pouchy import Settings, Simulator
from tests.support.process import BridgeProcess

Item = TypeVar("Item")
Result = TypeVar("Result")

POLL_SECONDS = 0.75
"""The mean wait for a server that reads its log as often as it pings."""

NO_LIMITS = dict.fromkeys(
    ["turns_per_visitor_per_minute", "turns_per_visitor_per_day", "turns_per_owner_per_day"],
    1_000_000,
)
ANY_APPSERVICE = {"appservice_token": "the stand-in takes any token"}


@dataclass(slots=True)
class Baseline:
    venue: Venue
    bot: str
    pouchy: Simulator
    pid: int

    async def new_owner(self) -> str:
        return self.venue.register("owner")


@dataclass(slots=True)
class Bridge:
    venue: Venue
    bot: str
    pouchy: Simulator
    runner: BridgeProcess

    @property
    def pid(self) -> int:
        return int(self.runner.process.pid)

    async def new_owner(self) -> str:
        owner, token = self.venue.register("owner"), self.pouchy.issue_token()
        await self.venue.command(owner, self.bot, f"!login {token}", "is connected")
        return owner

    async def new_linked_owner(self) -> str:
        """It takes a bridge with an appservice token."""
        owner = await self.new_owner()
        await self.venue.command(owner, self.bot, "!link", "Linked.")
        return owner


Contestant = Baseline | Bridge


class Arena:
    def __init__(
        self, stack: AsyncExitStack, directory: Path, *, is_quick: bool, profile: Path | None
    ) -> None:
        self.stack = stack
        self._directory, self._is_quick, self._profile = directory, is_quick, profile

    def size(self, full: Item, quick: Item) -> Item:
        return quick if self._is_quick else full

    async def synapse(self) -> Synapse:
        return await self.stack.enter_async_context(synapse(self.new_directory()))

    async def stand_in(self) -> StandIn:
        return await self.stack.enter_async_context(stand_in())

    async def bridge(
        self,
        venue: Venue,
        *,
        command: list[str] | None = None,
        pouchy: Simulator | None = None,
        **overrides: Any,
    ) -> Bridge:
        """`overrides` replace top-level keys of the config, but add to `matrix`."""
        bot, pouchy = venue.register("bridge"), pouchy or await self._simulator(Settings())
        login = {"homeserver": venue.url, "user_id": bot, "password": PASSWORD}
        config = {
            "matrix": login | overrides.pop("matrix", {}),
            "backends": {"pouchy": {"type": "pouchy", "base_url": pouchy.url}},
            "limits": NO_LIMITS,
            "log": {"level": "info"},
        }
        return Bridge(venue, bot, pouchy, await self.launch(config | overrides, command))

    async def replica(self, bridge: Bridge) -> BridgeProcess:
        """Another process on the bridge's database."""
        config = bridge.runner.config
        return await self.launch({key: config[key] for key in config.keys() - {"data_dir", "http"}})

    async def launch(
        self, config: dict[str, Any], command: list[str] | None = None
    ) -> BridgeProcess:
        runner = BridgeProcess(self.new_directory(), config)
        runner.command = command or runner.command
        self.stack.push_async_callback(runner.kill)
        await runner.start()
        say(f"the bridge has pid {runner.process.pid}, and logs to {runner.log_file}")
        return runner

    async def floor(
        self, venue: Venue, *, is_encrypted: bool = False, command: list[str] | None = None
    ) -> Baseline:
        command = command or [sys.executable, "-m", "benchmarks.floor"]
        mode = "encrypted" if is_encrypted else "plain"
        return await self._baseline(venue, Settings(), command, mode)

    async def reference(self, venue: Venue, *, polls: bool = False) -> Baseline:
        command = ["node", str(Path(__file__).with_name("reference.mjs"))]
        settings = Settings(poll_latency=POLL_SECONDS if polls else 0)
        return await self._baseline(venue, settings, command)

    @asynccontextmanager
    async def measuring(self, bridge: Bridge, name: str) -> AsyncIterator[None]:
        """The part of a run that counts, and that py-spy records if it was asked for."""
        say(f"measuring {name}")
        if self._profile is None:
            yield
            return
        async with profiling(bridge.pid, file := self._profile / f"{name}.txt"):
            yield
        shares = by_package(file.read_text()).items()
        say(", ".join(f"{package} {share:.0%}" for package, share in shares if share >= 0.01))

    async def _baseline(
        self, venue: Venue, settings: Settings, command: list[str], *extra: str
    ) -> Baseline:
        bot, pouchy = venue.register("baseline"), await self._simulator(settings)
        arguments = [venue.url, bot, PASSWORD, pouchy.url, pouchy.issue_token(), *extra]
        process = await asyncio.create_subprocess_exec(
            *command, *arguments, stdout=asyncio.subprocess.PIPE
        )
        self.stack.push_async_callback(_kill, process)
        if not (process.stdout and await process.stdout.readline()):
            raise BenchmarkError(f"{command[-1]} did not start")
        return Baseline(venue, bot, pouchy, process.pid)

    async def _simulator(self, settings: Settings) -> Simulator:
        return await self.stack.enter_async_context(Simulator(settings))

    def new_directory(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._directory))


async def warm_chats(contestant: Contestant, count: int, *, per_owner: int = 10) -> list[str]:
    """Rooms in each of which one message has been answered."""
    venue, rooms = contestant.venue, []
    for first in range(0, count, per_owner):
        owner = await contestant.new_owner()
        opening = [
            venue.open_chat(owner, contestant.bot) for _ in range(min(per_owner, count - first))
        ]
        rooms += await asyncio.gather(*opening)
    await for_each(rooms, venue.ask)
    return rooms


async def for_each(
    items: Iterable[Item], act: Callable[[Item], Awaitable[Result]], at_once: int = 20
) -> list[Result]:
    turnstile = asyncio.Semaphore(at_once)

    async def one(item: Item) -> Result:
        async with turnstile:
            return await act(item)

    async with asyncio.TaskGroup() as tasks:
        started = [tasks.create_task(one(item)) for item in items]
    return [task.result() for task in started]


def say(progress: str) -> None:
    print(f"  {progress}", file=sys.stderr, flush=True)


async def _kill(process: asyncio.subprocess.Process) -> None:
    if process.returncode is None:
        process.kill()
    await process.wait()
