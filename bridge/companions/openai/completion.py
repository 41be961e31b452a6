"""One answer of the model, put together from a stream's fragments or read whole."""

import contextlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from bridge.companions.errors import AgentFailed, CompanionError, Moderated, Unavailable
from bridge.companions.openai.changes import BOTCHED_CALL
from bridge.companions.openai.failures import Declined
from bridge.companions.openai.fragments import grouped, merged
from bridge.companions.openai.transport import Response
from bridge.core.spending import Meter, TokenCount, token_count
from bridge.core.wire import (
    Json,
    count_at,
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
    *("image_safety", "image_prohibited_content"),
}
_TOO_LONG = {
    *("length", "model_length", "max_tokens", "max_output_tokens", "error_limit"),
    "model_context_window_exceeded",
}
_BOTCHED_CALL = {"malformed_function_call", "unexpected_tool_call"}
_BROKEN_OFF = {"error", "network_error", "abort", "insufficient_system_resource", "timeout"}


@dataclass(frozen=True, slots=True)
class Call:
    """A tool call in the model's own terms."""

    id: str
    name: str = field(repr=False)
    arguments: str = field(repr=False)
    original: Json = field(default_factory=dict, repr=False)
    """As it came, with whatever the provider has added."""


@dataclass(frozen=True, slots=True)
class Completion:
    text: str = field(repr=False)
    calls: tuple[Call, ...]
    message: Json = field(default_factory=dict, repr=False)
    """As it came, but for its calls. It is only ever shown to the model again."""
    is_cut_short: bool = False
    was_streamed: bool = False


async def read_completion(
    response: Response, on_output: Callable[[str], None], meter: Meter
) -> Completion:
    """`on_output` is told each piece of text, and an empty one for reasoning or part of a call."""
    assembly = _Assembly(on_output, response.is_stream)
    try:
        return await _assemble(response, assembly)
    finally:
        if assembly.has_output or assembly.tokens:
            meter.counts.append(assembly.tokens)


async def _assemble(response: Response, assembly: "_Assembly") -> Completion:
    if not response.is_stream:
        body = await response.read()
        if not objects_at(body, "choices"):  # Some servers report a failure under a 200.
            raise response.failure(body)
        assembly.add(body, "message")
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
    def __init__(self, on_output: Callable[[str], None], is_stream: bool) -> None:
        self.has_ended = self.has_output = False
        self.tokens: TokenCount | None = None
        self._on_output = on_output
        self._is_stream = is_stream
        self._is_cut_short = False
        self._fragments: list[Json] = []
        self._length = 0

    def add(self, body: Json, key: str) -> None:
        self.tokens = _tokens(body) or self.tokens  # Some servers give a running total.
        for choice in objects_at(body, "choices")[:1]:
            self._fragments.append(fragment := object_at(choice, key))
            self._length += len(piece := _text(fragment))
            if self._length > MAX_CHARACTERS:
                raise AgentFailed("the reply is too long")
            if any(value for name, value in fragment.items() if name != "role"):
                self.has_output = True
                self._on_output(piece)
            reasons = _endings(choice)
            self._is_cut_short |= bool(reasons & _TOO_LONG)
            self.has_ended |= bool(reasons & (_WHOLE | _TOO_LONG))

    def finish(self) -> Completion:
        text = well_formed("".join(map(_text, self._fragments)))
        parts = [call for each in self._fragments for call in objects_at(each, "tool_calls")]
        groups = grouped(parts) if self._is_stream else [[part] for part in parts]
        if len(groups) > MAX_CALLS:
            raise AgentFailed("too many tool calls")
        calls = tuple(_call(group, place) for place, group in enumerate(groups))
        message = merged([each | {"content": None, "tool_calls": None} for each in self._fragments])
        message["content"] = _content_in_parts(self._fragments) or text
        return Completion(text.strip(), calls, message, self._is_cut_short, self._is_stream)


def _tokens(body: Json) -> TokenCount | None:
    """Some servers put `usage` in the choice, or in a field of their own."""
    for holder in (body, object_at(body, "x_groq"), *objects_at(body, "choices")[:1]):
        if usage := object_at(holder, "usage"):
            read, written = count_at(usage, "prompt_tokens"), count_at(usage, "completion_tokens")
            if read is not None and (total := count_at(usage, "total_tokens")):
                written = max(written or 0, total - read)  # Reasoning may be in the total alone.
            return token_count(read, written)
    return None


def _call(fragments: Sequence[Json], place: int) -> Call:
    """A server refuses to be shown its own call again without an id, or with broken arguments."""
    original = merged(fragments)
    original.pop("index", None)
    pieces = (object_at(each, "function").get("arguments") or "" for each in fragments)
    arguments = _arguments([each if isinstance(each, str) else json.dumps(each) for each in pieces])
    return Call(
        text_at(original, "id") or f"call{place:05}",
        text_at(original, "function", "name"),
        arguments,
        original,
    )


def _arguments(pieces: Sequence[str]) -> str:
    """Some servers open with an empty object, and some restate the whole in a later piece."""
    readings = ["".join(pieces), "".join(pieces).removeprefix("{}"), *reversed(pieces)]
    return next(
        (each for each in readings if each.lstrip()[:1] == "{" and parse_object(each)), "{}"
    )


def _content_in_parts(fragments: Sequence[Json]) -> list[Json]:
    """Empty if it is plain text throughout."""
    parts: list[Json] = []
    if any(objects_at(fragment, "content") for fragment in fragments):
        for fragment in fragments:
            text = raw_text_at(fragment, "content")
            parts += [{"type": "text", "text": text}] if text else objects_at(fragment, "content")
    return [merged([*run]) for _, run in groupby(parts, lambda part: part.get("type"))]


def _text(message: Json) -> str:
    """Content may be a list of parts, with reasoning as a type of its own."""
    parts = (part for part in objects_at(message, "content") if part.get("type") == "text")
    return (
        raw_text_at(message, "content")
        or "".join(raw_text_at(part, "text") for part in parts)
        or raw_text_at(message, "refusal")
    )


def _endings(choice: Json) -> set[str]:
    """Why the choice says that its text has ended. Raises if it reports a failure."""
    reason = text_at(choice, "finish_reason").strip().lower()
    # A router such as OpenRouter may say `stop`, and keep its provider's own word beside that.
    # Gemini may give two words, with a colon between them.
    reasons = {*reason.split(": "), text_at(choice, "native_finish_reason").lower()}
    if reasons & _MODERATED:
        raise Moderated("content_filter")
    if reasons & _BOTCHED_CALL:
        raise _billed(Declined("the model botched a tool call", [BOTCHED_CALL]))
    if reasons & _BROKEN_OFF or choice.get("error"):
        raise Unavailable("the server gave the reply up")
    if reason not in _WHOLE | _TOO_LONG | _NOT_YET:
        raise _billed(Unavailable("the reply ended with an unknown finish_reason"))
    return {reason} | (reasons & _TOO_LONG)


def _billed(error: CompanionError) -> CompanionError:
    error.may_be_billed = True
    return error
