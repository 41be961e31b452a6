"""The tools that companions have used, and what they were told."""

import json
from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, func, select

from bridge.core.ids import RoomKey, TurnId, UserId
from bridge.core.turns import ToolCall, ToolResult, ToolUse, Turn
from bridge.store.queries import Queries
from bridge.store.tables import inbox, rooms, tool_calls


class ToolCalls(Queries):
    async def add(
        self, room: RoomKey, turn: TurnId | None, message: int | None, use: ToolUse, now: datetime
    ) -> None:
        call, result = use.call, use.result
        asked = {"id": call.id, "name": call.name, "arguments": json.dumps(call.arguments)}
        told = {"is_ok": result.ok, "result": result.text, "finished_at": now}
        await self._add_if_new(tool_calls, room=room, turn=turn, message=message, **asked, **told)

    async def earlier(self, room: RoomKey, call: ToolCall, turn: Turn | None) -> ToolUse | None:
        """A call under the same id, or one in the same words about this turn's messages."""
        is_candidate = tool_calls.c.id == call.id
        if turn:
            taken = select(inbox.c.number).where(inbox.c.room == room, inbox.c.turn == turn.id)
            is_candidate |= tool_calls.c.message.in_(taken.where(inbox.c.finished_at.is_(None)))
        for _, use in await self._where(tool_calls.c.room == room, is_candidate):
            is_alike = (use.call.name, use.call.arguments) == (call.name, call.arguments)
            if is_alike or use.call.id == call.id:
                return use
        return None

    async def of_turns(
        self, room: RoomKey, turns: Collection[TurnId]
    ) -> dict[TurnId, list[ToolUse]]:
        found: dict[TurnId, list[ToolUse]] = {}
        for turn, use in await self._where(tool_calls.c.room == room, tool_calls.c.turn.in_(turns)):
            found.setdefault(turn, []).append(use)
        return found

    async def about(self, room: RoomKey, message: int, name: str) -> list[ToolCall]:
        """The calls of a tool that a message led to, and that succeeded."""
        which = (
            tool_calls.c.room == room,
            tool_calls.c.message == message,
            tool_calls.c.name == name,
        )
        return [use.call for _, use in await self._where(*which, tool_calls.c.is_ok)]

    async def counts(self, owner: UserId, name: str, since: datetime) -> dict[RoomKey, int]:
        """How often a tool has succeeded in each of an owner's conversations."""
        rows = await self._run(
            select(tool_calls.c.room, func.count())
            .join(rooms)
            .where(rooms.c.person == owner, tool_calls.c.name == name, tool_calls.c.is_ok)
            .where(tool_calls.c.finished_at > since)
            .group_by(tool_calls.c.room)
        )
        return dict(rows)

    async def _where(self, *conditions: ColumnElement[bool]) -> list[tuple[TurnId, ToolUse]]:
        found = []
        query = select(tool_calls).where(*conditions).order_by(tool_calls.c.number)
        for row in await self._run(query):
            call = ToolCall(row.id, row.name, json.loads(row.arguments))
            found.append((row.turn, ToolUse(call, ToolResult(row.is_ok, row.result))))
        return found
