"""Answers each tool call once. A turn stays paused until all of its calls have an answer."""

import asyncio
import itertools
from collections.abc import Iterable
from dataclasses import replace

import structlog

from bridge.companions.errors import CompanionError, Unavailable
from bridge.companions.pouchy.api import Api
from bridge.companions.pouchy.background import Background
from bridge.companions.pouchy.failures import describe, retry_pause
from bridge.companions.pouchy.position import StreamPosition
from bridge.companions.protocol import ChatInfo, Host
from bridge.core.turns import ToolCall, ToolResult

log = structlog.get_logger()

_FAILED = ToolResult(ok=False, text="The tool is not available at the moment.")


class ToolRunner:
    def __init__(
        self, api: Api, host: Host, chat: ChatInfo, position: StreamPosition, background: Background
    ) -> None:
        self._api = api
        self._host = host
        self.chat = chat
        self._position = position
        self._background = background
        self._in_hand: dict[str, asyncio.Task[None]] = {}

    def answer(self, calls: Iterable[ToolCall]) -> None:
        """In the background: posting the last result runs the rest of the turn.

        One call can arrive by the done frame, the stream and a handshake alike.
        """
        for call in calls:
            if call.id not in self._in_hand and call.id not in self._position.seen:
                answering = self._answer(self._position.session, call)
                self._in_hand[call.id] = self._background.start(answering)

    def stop(self) -> None:
        for task in self._in_hand.values():
            task.cancel()

    async def _answer(self, session: str, call: ToolCall) -> None:
        try:
            await self._deliver(
                session, call, await self._use(replace(call, id=f"{session}/{call.id}"))
            )
            self._position.remember(call.id)
        except CompanionError as error:
            log.warning("tool result refused", cause=describe(error))
        finally:
            del self._in_hand[call.id]

    async def _use(self, call: ToolCall) -> ToolResult:
        try:
            return await self._host.use_tool(self.chat, call)
        except Exception as error:
            log.warning("tool failed", cause=describe(error))
            return _FAILED

    async def _deliver(self, session: str, call: ToolCall, result: ToolResult) -> None:
        for failures in itertools.count(1):
            try:
                await self._api.send_tool_result(session, call.id, result)
                return
            except Unavailable as error:
                log.info("tool result delayed", cause=describe(error))
                await asyncio.sleep(retry_pause(error, failures, self._api.timing.first_retry))
