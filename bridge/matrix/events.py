"""Turning a timeline's JSON into the events of `bridge.core.events`."""

import hashlib
from datetime import UTC, datetime, timedelta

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
from bridge.matrix.content import setting_of, text_of
from bridge.matrix.wire import Json, number_at, object_at, text_at, texts_at

_NO_NEW_MESSAGE = ("m.replace", "m.annotation", "m.reference")
_CALLS = (
    *("m.call.invite", "m.call.answer", "m.call.notify", "m.rtc.notification"),
    *("org.matrix.msc4075.call.notify", "org.matrix.msc4075.rtc.notification"),
)
_OLDEST = timedelta(days=3650)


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
        return Call(event, sender, sent_at(source, now))
    if kind not in ("m.room.message", "m.sticker"):
        return None

    is_edit = text_at(content, "m.relates_to", "rel_type") == "m.replace"
    said = object_at(content, "m.new_content") if is_edit else content
    msgtype = "m.sticker" if kind == "m.sticker" else text_at(said, "msgtype")
    text = text_of(said, msgtype)
    if not text.strip() or msgtype == "m.key.verification.request":
        return None
    is_automated = msgtype == "m.notice" or ON_BEHALF_OF in content or ON_BEHALF_OF in said
    reply_to = EventId(text_at(relation, "m.in_reply_to", "event_id")) or None
    when = sent_at(source, now)
    message = Message(
        event, sender, text, when, is_automated, was_encrypted, reply_to, setting_of(said, msgtype)
    )
    if is_edit:
        return Edit(message, EventId(text_at(content, "m.relates_to", "event_id")))
    return message


def sent_at(source: Json, now: datetime) -> datetime:
    """By our own clock where possible: the homeserver's may be wrong, but its `age` is not."""
    millis = number_at(source, "unsigned", "age")
    if millis is None:
        since_epoch = (now - datetime.fromtimestamp(0, UTC)) // timedelta(milliseconds=1)
        millis = since_epoch - (number_at(source, "origin_server_ts") or since_epoch)
    return now - timedelta(milliseconds=max(0, min(millis, _OLDEST.total_seconds() * 1000)))
