"""One answer of the model, put together from a stream's fragments or read whole."""

import contextlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field

from bridge.companions.errors import AgentFailed, Moderated, Unavailable
from bridge.companions.openai.failures import OutOfTokens
from bridge.companions.openai.transport import Response
from bridge.core.wire import (
    Json,
    object_at,
    objects_at,
    parse_object,
    raw_text_at,
    text_at,
    well_formed,
)

MAX_CHARACTERS = 200_000
"""Of the text, with any reasoning in it. A small model can repeat itself for ever."""
MAX_CALLS = 8
_OUTPUT_KEYS = (
    *("content", "refusal", "tool_calls"),
    *("reasoning", "reasoning_content", "reasoning_details"),
)

# Each provider has its own words for a `finish_reason`. One that is unknown here counts as a
# failure, since the other mistake would send half a reply.
_NOT_YET = {"", "null", "none"}
_WHOLE = {
    *("stop", "stop_sequence", "eos", "eos_token", "end", "end_turn", "endturn", "normal"),
    *("complete", "completed", "finished", "tool_calls", "tool_call", "tool_use", "function_call"),
}
_MODERATED = {
    *("content_filter", "content_filtered", "sensitive", "safety", "refusal", "recitation"),
    *("prohibited_content", "blocklist", "spii", "guardrail_intervened", "error_toxic"),
}
_TOO_LONG = {
    *("length", "model_length", "max_tokens", "max_output_tokens", "error_limit"),
    "model_context_window_exceeded",
}
_BROKEN_OFF = {"error", "network_error", "abort", "insufficient_system_resource", "timeout"}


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


async def read_completion(response: Response, on_output: Callable[[str], None]) -> Completion:
    """`on_output` is told each piece of text, and an empty one for reasoning or part of a call."""
    assembly = _Assembly(on_output)
    if not response.is_stream:
        assembly.add(await response.read(), "message")
        return assembly.finish()
    async with contextlib.aclosing(response.events()) as events:
        async for event in events:
            if event is None:
                return assembly.finish()
            assembly.add(event, "delta")
    if not assembly.has_ended:
        raise Unavailable("the stream was cut")
    return assembly.finish()


class _Assembly:
    def __init__(self, on_output: Callable[[str], None]) -> None:
        self.has_ended = False
        self._on_output = on_output
        self._pieces: list[str] = []
        self._length = 0
        self._calls: list[Call] = []
        self._place_of_index: dict[int | None, int] = {}

    def add(self, body: Json, key: str) -> None:
        for choice in objects_at(body, "choices")[:1]:
            message = object_at(choice, key)
            self._pieces.append(piece := _text(message))
            self._length += len(piece)
            if self._length > MAX_CHARACTERS:
                raise AgentFailed("the reply is too long")
            for fragment in objects_at(message, "tool_calls"):
                self._add_call(fragment)
            if any(map(message.get, _OUTPUT_KEYS)):
                self._on_output(piece)
            self.has_ended |= _has_ended(choice)

    def finish(self) -> Completion:
        calls = tuple(_mended(call, place) for place, call in enumerate(self._calls))
        return Completion(well_formed("".join(self._pieces)).strip(), calls)

    def _add_call(self, fragment: Json) -> None:
        function = object_at(fragment, "function")
        arguments = function.get("arguments") or ""
        place = self._place_of(fragment)
        call = self._calls[place]
        self._calls[place] = Call(
            call.id,
            call.name or text_at(function, "name"),
            call.arguments + (arguments if isinstance(arguments, str) else json.dumps(arguments)),
        )

    def _place_of(self, fragment: Json) -> int:
        """Some servers give every call the same index, or none, so a new id starts a call too."""
        given, id = fragment.get("index"), text_at(fragment, "id")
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
    parts = (part for part in objects_at(message, "content") if part.get("type") == "text")
    return (
        raw_text_at(message, "content")
        or "".join(raw_text_at(part, "text") for part in parts)
        or raw_text_at(message, "refusal")
    )


def _has_ended(choice: Json) -> bool:
    """Whether the choice says that its text is whole. Raises if it reports a failure."""
    reason = text_at(choice, "finish_reason").strip().lower()
    # A router such as OpenRouter may say `stop`, and keep its provider's own word beside that.
    reasons = {reason, text_at(choice, "native_finish_reason").lower()}
    if reasons & _MODERATED:
        raise Moderated("content_filter")
    if reasons & _TOO_LONG:
        raise OutOfTokens("the reply outgrew the model's limit")
    if reasons & _BROKEN_OFF or choice.get("error"):
        raise Unavailable("the server gave the reply up")
    if reason not in _WHOLE | _NOT_YET:
        raise Unavailable("the reply ended with an unknown finish_reason")
    return reason in _WHOLE
