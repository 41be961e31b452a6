"""Answers each tool call once. A turn stays paused until all of its calls have an answer."""

import asyncio
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

import structlog

from bridge.companions.errors import CompanionError, Unavailable
from bridge.companions.pouchy import briefings
from bridge.companions.pouchy.api import Api
from bridge.companions.pouchy.background import Background
from bridge.companions.pouchy.failures import describe, retry_pause
from bridge.companions.pouchy.position import StreamPosition
from bridge.companions.pouchy.turn import Turn
from bridge.companions.protocol import ChatInfo, Host
from bridge.core.turns import ToolCall, ToolResult

log = structlog.get_logger()

_FAILED = ToolResult(ok=False, text="The tool is not available at the moment.")
_NO_BRIEFING = ToolResult(ok=False, text="There is no briefing.")


class ToolRunner:
    def __init__(
        self,
        api: Api,
        host: Host,
        chat: ChatInfo,
        position: StreamPosition,
        background: Background,
        on_answer: Callable[[], None],
    ) -> None:
        self._api = api
        self._host = host
        self.chat = chat
        self._on_answer = on_answer
        self._position = position
        self._background = background
        self._in_hand: dict[str, asyncio.Task[None]] = {}

    @property
    def is_idle(self) -> bool:
        return not self._in_hand

    def answer(self, calls: Sequence[ToolCall], turn: Turn | None) -> None:
        """In the background: posting the last result runs the rest of the turn.

        One call can arrive by the done frame, the stream and a handshake alike.
        """
        if turn:
            turn.note_calls(calls)
        for call in calls:
            if call.id not in self._in_hand and call.id not in self._position.seen:
                answering = self._answer(self._position.session, call, turn)
                self._in_hand[call.id] = self._background.start(answering)

    def stop(self) -> None:
        for task in self._in_hand.values():
            task.cancel()

    async def _answer(self, session: str, call: ToolCall, turn: Turn | None) -> None:
        try:
            # An abandoned turn may still call, and its silence is not the open turn's.
            is_own = turn is not None and call.id in turn.calls
            result = _FAILED
            if is_own or not any(it.ends_turn and it.name == call.name for it in self.chat.tools):
                result = await self._use(replace(call, id=f"{session}/{call.id}"), turn)
            if result.ends_turn and turn and is_own:
                await self._silence(turn)
            await self._deliver(session, call, result)
            self._position.remember(call.id)
        except CompanionError as error:
            log.warning("tool result refused", cause=describe(error))
        finally:
            del self._in_hand[call.id]
            self._on_answer()

    async def _silence(self, turn: Turn) -> None:
        """Stored before the server goes on, so that a restart does not pass its last words on."""
        turn.is_silenced = self._position.drops_next_message = True
        try:
            await self._position.save()
        except Exception as error:  # The turn must not stay paused for that.
            log.warning("silence not stored", cause=describe(error))

    async def _use(self, call: ToolCall, turn: Turn | None) -> ToolResult:
        try:
            if call.name != briefings.TOOL.name:
                return await self._host.use_tool(self.chat, call)
            if turn and turn.briefing and not await turn.is_withdrawn():
                return ToolResult(ok=True, text=turn.briefing)
            return _NO_BRIEFING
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
