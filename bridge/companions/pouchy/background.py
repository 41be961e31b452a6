"""A session's background tasks."""

import asyncio
import contextvars
from collections.abc import Coroutine


class Background:
    def __init__(self, group: asyncio.TaskGroup) -> None:
        self._group = group
        # A turn starts these tasks, but they outlive it, so they log as the session.
        self._context = contextvars.copy_context()

    def start(self, work: Coroutine[object, None, None]) -> asyncio.Task[None]:
        return self._group.create_task(work, context=self._context.copy())
