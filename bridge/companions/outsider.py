"""The backends for an operator's command, which checks them or has them forget."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import cast

from bridge.companions.catalogue import build_companions
from bridge.companions.protocol import Companion, Host
from bridge.config import Config


@asynccontextmanager
async def companions_outside_a_bridge(config: Config) -> AsyncIterator[dict[str, Companion]]:
    """They cannot be asked anything: only a conversation needs a host, and they have none."""
    companions = build_companions(config, cast(Host, None))
    async with asyncio.TaskGroup() as tasks:
        running = [tasks.create_task(each.run()) for each in companions.values()]
        await asyncio.sleep(0)  # A task that is cancelled before it begins closes nothing.
        yield companions
        for task in running:
            task.cancel()
