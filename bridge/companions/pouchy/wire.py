"""Pouchy's JSON, parsed into values. Unknown types and fields are ignored."""

import hashlib
import json
import re
from dataclasses import dataclass, field

from httpx_sse import ServerSentEvent

from bridge.companions.errors import Unavailable
from bridge.core.spending import TokenCount, token_count
from bridge.core.turns import ToolCall
from bridge.core.wire import Json, count_at, list_at, object_at, objects_at, parse_object, text_at
from bridge.http import OVERSIZED

_VERSION = re.compile(r"(\d{1,4})\.(\d{1,4})")
_FIRST_WITH_REPLY_TO = (1, 1)


@dataclass(frozen=True, slots=True)
class Ack:
    """The answer to a handshake."""

    session: str
    resume_cursor: int
    scopes: frozenset[str] | None
    is_representative: bool
    labels_replies: bool
    """Whether a reply names its turn, so that a message which names none is unprompted."""
    speaks: bool
    """Whether the session has the `voice` modality."""
    owed: tuple[ToolCall, ...]

    def may_have(self, scope: str) -> bool:
        """A server that lists no scopes has to be tried."""
        return self.scopes is None or scope in self.scopes


@dataclass(frozen=True, slots=True)
class Avatar:
    name: str
    link: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Attachment:
    name: str = field(repr=False)
    mime: str
    link: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    text: str = field(repr=False)
    reply_to: str | None
    attachments: tuple[Attachment, ...] = ()
    sent_at: float = 0
    """In seconds since the epoch, by the server's clock."""

    @property
    def is_empty(self) -> bool:
        return not (self.text.strip() or self.attachments)


@dataclass(frozen=True, slots=True)
class Clip:
    """Some message, spoken."""

    link: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Confirmation:
    id: str
    summary: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class AgentError:
    id: str


@dataclass(frozen=True, slots=True)
class Oversized:
    """An event that was too large to read."""


@dataclass(frozen=True, slots=True)
class CallsOwed:
    calls: tuple[ToolCall, ...]


Event = Message | Clip | Confirmation | AgentError | Oversized | CallsOwed | TokenCount
"""A `TokenCount` names no turn. It follows the reply that it is for."""


@dataclass(frozen=True, slots=True)
class Frame:
    """One step of the event stream."""

    event: Event | None = None
    cursor: int | None = None
    ends_window: bool = False


@dataclass(frozen=True, slots=True)
class Done:
    """The answer to an input. Without a message, the reply comes on the event stream."""

    message: Message | None = None
    owed: tuple[ToolCall, ...] = ()
    is_blocked: bool = False
    is_duplicate: bool = False
    is_oversized: bool = False
    tokens: TokenCount | None = None


def parse_ack(body: Json, api_version: str) -> Ack:
    if not (session := text_at(body, "session")):
        raise Unavailable("a handshake without a session")
    scopes, version = body.get("grantedScopes"), _VERSION.match(api_version)
    return Ack(
        session=session,
        resume_cursor=count_at(body, "resumeCursor") or 0,
        scopes=frozenset(map(str, scopes)) if isinstance(scopes, list) else None,
        is_representative=body.get("representative") is True,
        labels_replies=version is not None
        and (int(version[1]), int(version[2])) >= _FIRST_WITH_REPLY_TO,
        speaks="voice" in list_at(body, "modalities"),
        owed=_calls(objects_at(body, "pendingToolCalls")),
    )


def parse_avatar(body: Json) -> Avatar:
    return Avatar(text_at(body, "name").strip(), text_at(body, "imageUrl"))


def parse_done(body: Json) -> Done:
    message = _event(object_at(body, "envelope"))
    return Done(
        message=message if isinstance(message, Message) and not message.is_empty else None,
        owed=_calls(objects_at(body, "toolCalls")),
        is_blocked=body.get("blocked") is True,
        is_duplicate=body.get("duplicate") is True,
        tokens=_tokens(object_at(body, "usage"), "inputTokens", "outputTokens"),
    )


def parse_frame(sse: ServerSentEvent) -> Frame | None:
    match sse.event:
        case "open":
            # Its `resumeCursor` is not taken: that could skip the backlog which follows.
            payload = object_at(parse_object(sse.data), "payload")
            return Frame(CallsOwed(_calls(objects_at(payload, "pendingToolCalls"))))
        case "companion":
            return Frame(
                Oversized() if sse.data == OVERSIZED else _event(parse_object(sse.data)),
                int(sse.id) if sse.id.isdecimal() and len(sse.id) < 20 else None,
            )
        case "reconnect":
            return Frame(cursor=count_at(parse_object(sse.data), "cursor"), ends_window=True)
    return None


def _event(envelope: Json) -> Event | None:
    payload = object_at(envelope, "payload")
    match envelope.get("type"):
        case "companion.message":
            reply_to = text_at(payload, "replyTo") or None
            attachments = _attachments(objects_at(payload, "attachments"))
            sent_at = (count_at(envelope, "ts") or 0) / 1000
            return Message(_id(envelope), text_at(payload, "text"), reply_to, attachments, sent_at)
        case "companion.audio":
            return Clip(text_at(payload, "url"))
        case "companion.confirm_request":
            return Confirmation(_id(envelope), text_at(payload, "summary"))
        case "companion.tool_call":
            return CallsOwed(_calls([payload]))
        case "control.usage":
            return _tokens(payload, "promptTokens", "completionTokens")
        case "control.error" if payload.get("code") == "agent_error":
            return AgentError(_id(envelope))
    # `companion.social_message` ends here too. It is the owner's private mail, and is never read.
    return None


def _tokens(usage: Json, read: str, written: str) -> TokenCount | None:
    return token_count(count_at(usage, read), count_at(usage, written))


def _id(envelope: Json) -> str:
    return text_at(envelope, "id") or hashlib.sha256(json.dumps(envelope).encode()).hexdigest()[:32]


def _attachments(rows: list[Json]) -> tuple[Attachment, ...]:
    return tuple(
        Attachment(
            text_at(row, "fileName") or "file", text_at(row, "mimeType"), text_at(row, "url")
        )
        for row in rows
        if row
    )


def _calls(rows: list[Json]) -> tuple[ToolCall, ...]:
    return tuple(
        ToolCall(call_id, text_at(row, "name"), parse_object(text_at(row, "args")))
        for row in rows
        if (call_id := text_at(row, "callId") or text_at(row, "id"))
    )
