"""One answer of the model, put together from a stream's fragments or read whole."""

import contextlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field

from bridge.companions.errors import AgentFailed, Moderated, Unavailable
from bridge.companions.openai.failures import Overflow
from bridge.companions.openai.reasoning import Sieve
from bridge.companions.openai.transport import Response
from bridge.companions.wire import Json, child, children, parse_object, raw_string, string

MAX_CHARACTERS = 200_000
"""Of the text, with any reasoning in it. A small model can repeat itself for ever."""
MAX_CALLS = 8


@dataclass(frozen=True, slots=True)
class Call:
    """A tool call in the model's own terms."""

    id: str
    name: str = field(repr=False)
    arguments: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Completion:
    text: str = field(repr=False)
    calls: tuple[Call, ...]
    began_unmarked: bool
    """It began with reasoning, which only a closing tag gave away."""


async def read_completion(
    response: Response, on_progress: Callable[[str], None] | None, *, marks_reasoning: bool
) -> Completion:
    """Unless the model `marks_reasoning`, progress waits until the reasoning is seen to be over."""
    assembly = _Assembly()
    if not response.is_stream:
        assembly.add(await response.read(), "message")
        return assembly.finish()
    async with contextlib.aclosing(response.events()) as events:
        async for event in events:
            if event is None:
                return assembly.finish()
            assembly.add(event, "delta")
            if on_progress and (marks_reasoning or assembly.is_past_reasoning):
                on_progress(assembly.sieve.so_far)
    if not assembly.ending:
        raise Unavailable("the stream was cut")
    return assembly.finish()


class _Assembly:
    def __init__(self) -> None:
        self.sieve = Sieve()
        self.ending = ""
        self._length = 0
        self._reasons_apart = False
        self._calls: list[Call] = []
        self._place_of_index: dict[int | None, int] = {}

    @property
    def is_past_reasoning(self) -> bool:
        return self._reasons_apart or self.sieve.is_past_reasoning

    def add(self, body: Json, key: str) -> None:
        for choice in children(body, "choices")[:1]:
            message = child(choice, key)
            self.ending = string(choice, "finish_reason") or self.ending
            self._reasons_apart |= any(map(message.get, ("reasoning", "reasoning_content")))
            self._add_text(_text(message))
            for fragment in children(message, "tool_calls"):
                self._add_call(fragment)

    def finish(self) -> Completion:
        match self.ending:
            case "content_filter":
                raise Moderated("content_filter")
            case "length":
                # The bridge sets no limit, so as a rule the context has run out.
                raise Overflow("the reply outgrew the model's limit")
            case "error" | "abort" | "insufficient_system_resource":
                raise Unavailable("the server gave the reply up")
        calls = tuple(_mended(call, place) for place, call in enumerate(self._calls))
        return Completion(self.sieve.finish(), calls, self.sieve.began_unmarked)

    def _add_text(self, piece: str) -> None:
        self._length += len(piece)
        if self._length > MAX_CHARACTERS:
            raise AgentFailed("the reply is too long")
        self.sieve.add(piece)

    def _add_call(self, fragment: Json) -> None:
        function = child(fragment, "function")
        arguments = function.get("arguments") or ""
        place = self._place_of(fragment)
        call = self._calls[place]
        self._calls[place] = Call(
            call.id,
            call.name or string(function, "name"),
            call.arguments + (arguments if isinstance(arguments, str) else json.dumps(arguments)),
        )

    def _place_of(self, fragment: Json) -> int:
        """Some servers give every call the same index, or none, so a new id starts a call too."""
        given, id = fragment.get("index"), string(fragment, "id")
        index = given if isinstance(given, int) else None
        place = self._place_of_index.get(index)
        if place is None or id not in ("", self._calls[place].id):
            if len(self._calls) == MAX_CALLS:
                raise AgentFailed("too many tool calls")
            place = self._place_of_index[index] = len(self._calls)
            self._calls.append(Call(id, "", ""))
        return place


def _mended(call: Call, place: int) -> Call:
    """A server refuses to be shown its own call again without an id, or with broken arguments."""
    arguments = call.arguments if parse_object(call.arguments) else "{}"
    return Call(call.id or f"call{place:05}", call.name, arguments)


def _text(message: Json) -> str:
    """Content may be a list of parts, with reasoning as a type of its own."""
    parts = (part for part in children(message, "content") if part.get("type") == "text")
    return (
        raw_string(message, "content")
        or "".join(raw_string(part, "text") for part in parts)
        or raw_string(message, "refusal")
    )
