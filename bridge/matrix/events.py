"""Turning a timeline's JSON into the events of `bridge.core.events`."""

import hashlib
import re
from datetime import UTC, datetime, timedelta

from bridge.core.events import (
    ANSWERS,
    ON_BEHALF_OF,
    PART,
    Call,
    Departure,
    Echo,
    Edit,
    Event,
    Locked,
    Message,
    Reaction,
    Redaction,
    Signal,
)
from bridge.core.ids import EventId, UserId
from bridge.core.wire import Json, id_at, is_id, number_at, object_at, text_at, texts_at
from bridge.matrix.content import (
    caption_of,
    document_of,
    extensible_text,
    extras_of,
    is_described,
    poll_question,
    text_of,
)

_NO_NEW_MESSAGE = ("m.replace", "m.annotation", "m.reference")
_POLLS = ("m.poll.start", "org.matrix.msc3381.poll.start")
RINGS = (
    *("m.call.invite", "m.call.notify", "m.rtc.notification"),
    *("org.matrix.msc4075.call.notify", "org.matrix.msc4075.rtc.notification"),
)
CALL_KEYS = "io.element.call.encryption_keys"
_SIGNAL = re.compile(r"(?:m|org\.matrix(?:\.msc\d+)?)\.(?:call|rtc)\.[a-z_.]+")
_OLDEST = timedelta(days=3650)
_SAME_CLOCK = timedelta(seconds=2)


def parse_event(
    source: Json, account: UserId, now: datetime, *, was_encrypted: bool = False
) -> Event | None:
    """None for all that the bridge has no use for, however malformed."""
    kind, content = source.get("type"), object_at(source, "content")
    event, sender = EventId(id_at(source, "event_id")), UserId(id_at(source, "sender"))
    signal = None
    if _SIGNAL.fullmatch(id_at(source, "type")):
        key = id_at(source, "state_key") if "state_key" in source else None
        signal = Signal(event, sender, sent_at(source, now), str(kind), content, was_encrypted, key)
    if "state_key" in source:
        if signal:
            return signal
        has_left = kind == "m.room.member" and text_at(content, "membership") in ("leave", "ban")
        was_in = text_at(source, "unsigned", "prev_content", "membership") in ("join", "invite")
        return Departure(UserId(id_at(source, "state_key"))) if has_left and was_in else None
    if sender == account and (part := id_at(content, PART)):
        return Echo(
            event, part, tuple(EventId(each) for each in texts_at(content, ANSWERS) if is_id(each))
        )
    if kind == "m.room.encrypted" and not was_encrypted and text_at(content, "ciphertext"):
        is_relation = text_at(content, "m.relates_to", "rel_type") in _NO_NEW_MESSAGE
        key = hashlib.sha256(ascii(content.get("session_id")).encode()).hexdigest()[:16]
        is_talk = not is_relation and ON_BEHALF_OF not in content
        return Locked(event, sender, sent_at(source, now), key, is_talk)
    # The homeserver checks the right to redact only for a redaction that is not encrypted.
    if kind == "m.room.redaction" and not was_encrypted:
        return Redaction(EventId(id_at(source, "redacts") or id_at(content, "redacts")))
    relation = object_at(content, "m.relates_to")
    if kind == "m.reaction":
        target, key = EventId(id_at(relation, "event_id")), text_at(relation, "key")
        return Reaction(event, sender, target, key, sent_at(source, now))
    if kind in (*RINGS, "m.call.answer"):
        return Call(event, sender, sent_at(source, now), kind != "m.call.answer", signal)
    if signal:
        return signal
    if kind in _POLLS:
        content = {"msgtype": "m.poll", "body": poll_question(content)}
    elif kind not in ("m.room.message", "m.sticker"):
        if text_at(relation, "rel_type") in _NO_NEW_MESSAGE:
            return None
        msgtype = "m.notice" if content.get("org.matrix.msc1767.automated") else "m.text"
        content = content | {"msgtype": msgtype, "body": extensible_text(content)}

    is_edit = text_at(content, "m.relates_to", "rel_type") == "m.replace"
    said = object_at(content, "m.new_content") if is_edit else content
    msgtype = "m.sticker" if kind == "m.sticker" else text_at(said, "msgtype")
    text = text_of(said, msgtype)
    if not text.strip() or msgtype == "m.key.verification.request":
        return None
    is_marked = ON_BEHALF_OF in object_at(source, "content") or ON_BEHALF_OF in said
    is_automated = is_marked or msgtype == "m.notice"
    reply_to = EventId(id_at(relation, "m.in_reply_to", "event_id")) or None
    when = sent_at(source, now)
    message = Message(
        event,
        sender,
        text,
        when,
        is_automated,
        was_encrypted,
        reply_to,
        extras_of(said, msgtype),
        is_marked,
        is_attachment=is_described(said, msgtype),
        dated=_dated(source, now),
        caption=caption_of(said, msgtype),
        document=document_of(said, msgtype),
    )
    if is_edit:
        return Edit(message, EventId(id_at(content, "m.relates_to", "event_id")))
    return message


def sent_at(source: Json, now: datetime) -> datetime:
    """When the event was sent, by our clock. A server's clock may be wrong, but not `age`.

    If the clocks agree, the event's date is used, which keeps events in order across syncs.
    """
    dated, age = _dated(source, now), number_at(source, "unsigned", "age")
    if age is None:
        return dated or now
    aged = _before(now, age)
    return dated if dated and abs(dated - aged) < _SAME_CLOCK else aged


def _dated(source: Json, now: datetime) -> datetime | None:
    millis = number_at(source, "origin_server_ts")
    since_epoch = (now - datetime.fromtimestamp(0, UTC)) / timedelta(milliseconds=1)
    return _before(now, since_epoch - millis) if millis else None


def _before(now: datetime, millis: float) -> datetime:
    return now - timedelta(milliseconds=max(0, min(millis, _OLDEST.total_seconds() * 1000)))
