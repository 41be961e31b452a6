"""Turning a timeline's JSON into the events of `bridge.core.events`."""

import hashlib
import html
import re
from datetime import UTC, datetime, timedelta
from itertools import dropwhile
from urllib.parse import unquote

from bridge.core.events import (
    ANSWERS,
    ON_BEHALF_OF,
    PART,
    Call,
    Echo,
    Edit,
    Event,
    Locked,
    Message,
    Reaction,
    Redaction,
)
from bridge.core.ids import EventId, UserId
from bridge.core.syntax import parse_command
from bridge.matrix.wire import Json, number_at, object_at, text_at, texts_at

_PILL = re.compile(r"""<a href=["']https://matrix\.to/#/([@!%][^"'?/<>]*)[^<>]*>([^<>]+)</a>""")
_NO_NEW_MESSAGE = ("m.replace", "m.annotation", "m.reference")
_CALLS = (
    *("m.call.invite", "m.call.answer", "m.call.notify", "m.rtc.notification"),
    *("org.matrix.msc4075.call.notify", "org.matrix.msc4075.rtc.notification"),
)
_MAX_PILLS = 50
_OLDEST = timedelta(days=3650)

# These words are for the companion, which can be told of an attachment but not shown it.
_ATTACHMENTS = {
    "m.image": "a picture",
    "m.video": "a video",
    "m.audio": "a voice message or audio file",
    "m.file": "a file",
    "m.location": "a location",
    "m.sticker": "a sticker",
}


def parse_event(
    source: Json, account: UserId, now: datetime, *, was_encrypted: bool = False
) -> Event | None:
    """None for all that the bridge has no use for, however malformed."""
    kind, content = source.get("type"), object_at(source, "content")
    event, sender = EventId(text_at(source, "event_id")), UserId(text_at(source, "sender"))
    if "state_key" in source:
        return None
    if sender == account and (part := text_at(content, PART)):
        return Echo(event, part, tuple(map(EventId, texts_at(content, ANSWERS))))
    if kind == "m.room.encrypted" and not was_encrypted and text_at(content, "ciphertext"):
        is_aside = text_at(content, "m.relates_to", "rel_type") in _NO_NEW_MESSAGE
        key = hashlib.sha256(ascii(content.get("session_id")).encode()).hexdigest()[:16]
        is_talk = not is_aside and ON_BEHALF_OF not in content
        return Locked(event, sender, sent_at(source, now), key, is_talk)
    # The homeserver vouches for a redaction's right to redact, which it cannot for a sealed one.
    if kind == "m.room.redaction" and not was_encrypted:
        return Redaction(EventId(text_at(source, "redacts") or text_at(content, "redacts")))
    relation = object_at(content, "m.relates_to")
    if kind == "m.reaction":
        target, key = EventId(text_at(relation, "event_id")), text_at(relation, "key")
        return Reaction(event, sender, target, key, sent_at(source, now))
    if kind in _CALLS:
        return Call(event, sender, sent_at(source, now), is_ringing=kind != "m.call.answer")
    if kind not in ("m.room.message", "m.sticker"):
        return None

    is_edit = text_at(content, "m.relates_to", "rel_type") == "m.replace"
    said = object_at(content, "m.new_content") if is_edit else content
    msgtype = "m.sticker" if kind == "m.sticker" else text_at(said, "msgtype")
    text = _text_of(said, msgtype)
    if not text.strip() or msgtype == "m.key.verification.request":
        return None
    is_automated = msgtype == "m.notice" or ON_BEHALF_OF in content or ON_BEHALF_OF in said
    reply_to = EventId(text_at(relation, "m.in_reply_to", "event_id")) or None
    when, is_file = sent_at(source, now), msgtype in _ATTACHMENTS
    message = Message(event, sender, text, when, is_automated, was_encrypted, reply_to, is_file)
    if is_edit:
        return Edit(message, EventId(text_at(content, "m.relates_to", "event_id")))
    return message


def _text_of(content: Json, msgtype: str) -> str:
    body = text_at(content, "body")
    if object_at(content, "m.relates_to", "m.in_reply_to"):
        body = _without_quotation(body)
    if msgtype in _ATTACHMENTS:
        return f"[sent {_ATTACHMENTS[msgtype]}{': ' if body else ''}{body}]"
    if msgtype == "m.emote":
        return f"*{body}*"
    if parse_command(body):
        return _with_ids_for_pills(body, text_at(content, "formatted_body"))
    return body


def _without_quotation(body: str) -> str:
    """Older clients open a reply with the text that it refers to, each line after `> `."""
    if not body.startswith("> "):
        return body
    rest = "\n".join(dropwhile(lambda line: line.startswith(">"), body.split("\n")))
    return rest.removeprefix("\n") or body


def _with_ids_for_pills(body: str, formatted: str) -> str:
    """A mention pill leaves only a display name in the body; the id is in the HTML."""
    name, space, rest = body.partition(" ")
    done = name + space
    for target, shown in _PILL.findall(formatted.rpartition("</mx-reply>")[2])[:_MAX_PILLS]:
        before, found, after = rest.partition(html.unescape(shown))
        if found:
            done, rest = f"{done}{before.removesuffix('@')} {unquote(target)} ", after.lstrip(":")
    return done + rest


def sent_at(source: Json, now: datetime) -> datetime:
    """By our own clock where possible: the homeserver's may be wrong, but its `age` is not."""
    millis = number_at(source, "unsigned", "age")
    if millis is None:
        since_epoch = (now - datetime.fromtimestamp(0, UTC)) // timedelta(milliseconds=1)
        millis = since_epoch - (number_at(source, "origin_server_ts") or since_epoch)
    return now - timedelta(milliseconds=max(0, min(millis, _OLDEST.total_seconds() * 1000)))
