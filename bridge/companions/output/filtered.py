"""Asking a backend so that replies, previews and speech hold nothing but the model's answer."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from bridge.companions.output.parsing import parse_output
from bridge.companions.protocol import (
    ChatInfo,
    Companion,
    Host,
    Question,
    Reply,
    Tool,
)
from bridge.core.ids import UserId
from bridge.core.turns import ToolCall
from bridge.core.wire import well_formed

MAX_CALLS = 8
_MAY_OPEN_A_MARKER = re.compile(r"[<\[{◁]")


class OutputFilter:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._marks_reasoning: dict[tuple[UserId, int], bool] = {}
        """Of each owner's model. Unknown until a streamed reply has ended; False is final."""

    async def ask(self, companion: Companion, chat: ChatInfo, question: Question) -> Reply:
        # An owner's model changes with their backend, and with their key.
        model, tools, progress = (chat.owner, hash((id(companion), chat.token))), chat.tools, None
        if question.on_progress:
            marks_reasoning = self._marks_reasoning.get(model, False)
            progress = _Progress(question.on_progress, tools, marks_reasoning=marks_reasoning)
            question = replace(question, on_progress=progress.grow)
        reply = await companion.ask(chat, question)
        output = parse_output(reply.text, tools)
        for number, call in enumerate(output.calls[:MAX_CALLS]):
            name = f"{question.turn}:text:{number}"
            await self._host.use_tool(chat, ToolCall(name, call.name, dict(call.arguments)))
        if progress:
            progress.show(output.answer)
            if output.began_unmarked or parse_output(progress.raw, tools).began_unmarked:
                self._marks_reasoning[model] = False
            elif progress.raw:
                self._marks_reasoning.setdefault(model, True)
        if output.answer == reply.text:
            return reply
        # The backend made the speech from the raw text.
        return replace(reply, text=output.answer, speech=None)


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
