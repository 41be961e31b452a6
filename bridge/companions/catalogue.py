"""The one place that knows every kind of backend."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import cast

from bridge.companions.neko import NekoCompanion, Timing
from bridge.companions.openai import OpenAiCompanion
from bridge.companions.openai.size import request_limit
from bridge.companions.pouchy import PouchyCompanion
from bridge.companions.protocol import Companion, Host
from bridge.config import Backend, Config, NekoBackend, OpenAiBackend, PouchyBackend


def build_companions(config: Config, host: Host) -> dict[str, Companion]:
    return {name: _build(backend, config, host) for name, backend in config.backends.items()}


@asynccontextmanager
async def standalone_companions(config: Config) -> AsyncIterator[dict[str, Companion]]:
    """The backends for an operator's command. They have no host, so they can take no turn."""
    companions = build_companions(config, cast(Host, None))
    async with asyncio.TaskGroup() as tasks:
        running = [tasks.create_task(each.run()) for each in companions.values()]
        await asyncio.sleep(0)  # A task that is cancelled before it begins closes nothing.
        yield companions
        for task in running:
            task.cancel()


def _build(backend: Backend, config: Config, host: Host) -> Companion:
    most, idle = config.sessions.max, config.sessions.idle.total_seconds()
    match backend:
        case PouchyBackend():
            return PouchyCompanion(backend.base_url, host, max_sessions=most, idle_seconds=idle)
        case NekoBackend():
            return NekoCompanion(backend, max_sessions=most, idle_seconds=idle, timing=Timing())
        case OpenAiBackend():
            limit = request_limit(backend, config.assistant)
            return OpenAiCompanion(backend, host, request_limit=limit)
