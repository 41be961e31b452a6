"""A backend whose replies, previews and speech hold nothing but the model's answer."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from bridge.companions.output.parsing import parse_output
from bridge.companions.protocol import (
    Abilities,
    Companion,
    Grant,
    Host,
    Portrait,
    Question,
    Reply,
    Seat,
    Tool,
    ToolCall,
)
from bridge.core.ids import RoomKey, TurnId, UserId
from bridge.core.wire import well_formed

MAX_CALLS = 8
_MAY_OPEN_A_MARKER = re.compile(r"[<\[{◁]")


class FilteredCompanion:
    def __init__(self, backend: Companion, host: Host) -> None:
        self._backend = backend
        self._host = host
        self._marks_reasoning: dict[UserId, bool] = {}
        """Of each owner's model. Unknown until a streamed reply has ended; False is final."""

    async def ask(self, seat: Seat, question: Question) -> Reply:
        progress = None
        if question.on_progress:
            marks_reasoning = self._marks_reasoning.get(seat.owner, False)
            progress = _Progress(
                question.on_progress, self._host.tools, marks_reasoning=marks_reasoning
            )
            question = replace(question, on_progress=progress.grow)
        reply = await self._backend.ask(seat, question)
        tools = self._host.tools
        output = parse_output(reply.text, tools)
        for number, call in enumerate(output.calls[:MAX_CALLS]):
            id = f"{question.turn}:text:{number}"
            await self._host.use_tool(seat, ToolCall(id, call.name, dict(call.arguments)))
        if progress:
            progress.show(output.answer)
            if output.began_unmarked or parse_output(progress.raw, tools).began_unmarked:
                self._marks_reasoning[seat.owner] = False
            elif progress.raw:
                self._marks_reasoning.setdefault(seat.owner, True)
        if output.answer == reply.text:
            return reply
        # The backend made the speech from the raw text.
        return replace(reply, text=output.answer, speech=None)

    @property
    def abilities(self) -> Abilities:
        return self._backend.abilities

    async def run(self) -> None:
        await self._backend.run()

    async def check(self, owner: UserId, token: str) -> Grant:
        return await self._backend.check(owner, token)

    async def portrait(self, token: str) -> Portrait:
        return await self._backend.portrait(token)

    def settle(self, conversation: RoomKey, turn: TurnId) -> None:
        self._backend.settle(conversation, turn)

    async def pair(self, seat: Seat, visitor_token: str) -> None:
        await self._backend.pair(seat, visitor_token)

    async def forget(self, owner: UserId, visitor: UserId | None) -> bool:
        return await self._backend.forget(owner, visitor)

    def dismiss(self, owner: UserId, visitor: UserId | None = None) -> None:
        if visitor is None:  # The owner may come back with another model.
            self._marks_reasoning.pop(owner, None)
        self._backend.dismiss(owner, visitor)


class _Progress:
    """Passes on as much of a growing reply as is sure to be its answer."""

    def __init__(
        self, on_progress: Callable[[str], None], tools: Sequence[Tool], *, marks_reasoning: bool
    ) -> None:
        self.raw = ""
        self._on_progress = on_progress
        self._tools = tools
        self._marks_reasoning = marks_reasoning
        self._parsed_length = 0
        self._shown = ""

    def grow(self, raw: str) -> None:
        self.raw = raw
        # Waiting for a sixteenth more keeps the time for a whole stream linear.
        if 0 <= len(raw) - self._parsed_length < self._parsed_length // 16:
            return
        self._parsed_length = len(raw)
        output = parse_output(well_formed(raw), self._tools)
        if self._marks_reasoning or output.has_reasoning:
            self.show(_MAY_OPEN_A_MARKER.split(output.answer, maxsplit=1)[0].strip())

    def show(self, text: str) -> None:
        if text != self._shown:
            self._shown = text
            self._on_progress(text)
