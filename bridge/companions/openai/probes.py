"""Turns that hold nobody's words. They prove a key, and show what a model can do."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from bridge.companions.errors import AgentFailed, Rejected
from bridge.companions.openai.changes import Change
from bridge.companions.openai.failures import OutOfTokens, account_refused
from bridge.companions.openai.model import Model
from bridge.companions.openai.transport import Key
from bridge.companions.openai.turn import Turn
from bridge.companions.protocol import ChatInfo, Question, Tool
from bridge.core.ids import RoomId, RoomKey, TurnId, UserId
from bridge.core.media import File
from bridge.core.turns import ToolCall, ToolResult

GREETING = "This is a test of the connection. Just say OK."


@dataclass(frozen=True, slots=True)
class Probe:
    reply: str
    has_called: bool
    was_streamed: bool
    refusals: dict[Change, str]
    """The changes that the server called for, each with its reason."""


class _Accepted(Exception):
    """The model has begun to answer, and the rest need not be waited or paid for."""


async def probe(
    model: Model, key: Key, text: str, tools: Sequence[Tool] = (), pictures: Sequence[File] = ()
) -> Probe:
    return await _ask(model, key, Question(TurnId("probe"), text, pictures=pictures), tools)


async def greet(model: Model, key: Key, tools: Sequence[Tool] = ()) -> None:
    """Raises if the fault lies with the key or the settings, since no message can be to blame."""

    def hang_up(_: str) -> None:
        raise _Accepted

    try:
        with contextlib.suppress(_Accepted, AgentFailed, OutOfTokens):
            await _ask(model, key, Question(TurnId("probe"), GREETING, on_progress=hang_up), tools)
    except Rejected as error:
        raise error.turned_into(account_refused(str(error), key.is_owners)) from None


async def _ask(model: Model, key: Key, question: Question, tools: Sequence[Tool]) -> Probe:
    calls = []

    async def pretend(_: ChatInfo, call: ToolCall) -> ToolResult:
        calls.append(call)
        return ToolResult(ok=True, text="Done.")

    chat = ChatInfo(RoomKey(0), RoomId(""), UserId(""), UserId(""), "Bo", "", "Ann", tools=tools)
    turn = Turn(model, key, pretend, chat, question)
    reply = await turn.answer()
    return Probe(reply.text, bool(calls), turn.was_streamed, turn.refusals)
