"""What a message says, and what it brings. The descriptions are for the companion to read."""

import html
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import dropwhile
from urllib.parse import unquote

from bridge.core.ids import EventId
from bridge.core.media import Attachment, Medium, MessageExtras
from bridge.core.syntax import Invocation, parse_command
from bridge.core.wire import Json, object_at, objects_at, text_at

_PILL = re.compile(
    r"""<a href=["']https://matrix\.to/#/([@!%][^"'?/<>]{0,800}+)[^<>]{0,800}+>([^<>]{1,800}+)</a>"""
)
_MARKDOWN_PILL = re.compile(
    r"\[[^\[\]]{1,800}+\]\(https://matrix\.to/#/([@!%][^?/() ]{1,800}+)[^() ]{0,800}+\)"
)
_MAX_PILLS = 50
_MOST_BYTES_IN_A_NAME = 30
_MOST_WORDS_IN_A_NAME = 3
_SIGN = re.compile("[!！]")
_TAG = re.compile(r"<[^<>]*+>")
_HAVE_A_HEADING = ("note", "try")
"""The colon after a pill ends their heading. In other commands it is only the client's habit."""
_EVENT_ID = re.compile(r"\$[!-~]{1,254}")
_FALLBACK = re.compile(r"> (?:\* )?<@[^\s>]+>")
_TEXTS = ("m.text", "m.notice", "m.emote")
_GALLERIES = ("m.gallery", "dm.filament.gallery")
_UNKNOWN = "something that you cannot open"
_DESCRIPTIONS = {
    "m.image": "a picture",
    "m.video": "a video",
    "m.audio": "a voice message or audio file",
    "m.file": "a file",
    "m.location": "a location",
    "m.poll": "a poll",
    "m.sticker": "a sticker",
}


def text_of(content: Json, msgtype: str) -> str:
    body = _body(content)
    if msgtype in _GALLERIES and (items := objects_at(content, "itemtypes")):
        files = (_description(it, text_at(it, "itemtype"), text_at(it, "body")) for it in items)
        return " ".join([*files, body]).rstrip()
    if is_described(content, msgtype):
        return _description(content, msgtype, body)
    if msgtype == "m.emote":
        return f"*{body}*"
    return _as_typed(content, body)


def caption_of(content: Json, msgtype: str) -> str:
    body = _body(content)
    has_one = text_at(content, "filename") not in ("", body) or msgtype in _GALLERIES
    return _as_typed(content, body) if has_one and is_described(content, msgtype) else ""


def document_of(content: Json, msgtype: str) -> Attachment | None:
    mime = text_at(content, "info", "mimetype")
    if msgtype != "m.file" or mime.startswith("image/"):
        return None
    name = text_at(content, "filename") or _body(content)
    return replace(_file(content, Medium.DOCUMENT, mime), name=name)


def _body(content: Json) -> str:
    body = text_at(content, "body")
    if object_at(content, "m.relates_to", "m.in_reply_to"):
        return _without_fallback(body, text_at(content, "formatted_body"))
    return body


def _as_typed(content: Json, body: str) -> str:
    """In a command, each pill becomes its id. In talk, so does a name that could be a sentence."""
    formatted = text_at(content, "formatted_body").rpartition("</mx-reply>")[2]
    body = _without_borrowed_signs(body, formatted)
    for text in (body, _without_leading_pill(body, formatted)):
        if invocation := parse_command(text):
            return _with_ids_for_pills(text, formatted, invocation)
    for _, target, name in _pills(formatted):
        size = len(name.encode(errors="replace"))  # A Chinese character says as much as three.
        if size > _MOST_BYTES_IN_A_NAME or len(name.split()) > _MOST_WORDS_IN_A_NAME:
            body = body.replace(name, target, 1)
    return body


def _without_borrowed_signs(body: str, formatted: str) -> str:
    """Someone who calls themselves `!note` must not make a command of a mention."""
    for between, target, name in _pills(formatted):
        if _SIGN.search(between):
            break
        body = body.replace(name, target, 1) if _SIGN.search(name) else body
    return body


def with_ids_for_links(text: str, gap: str = "") -> str:
    """Some clients write a pill into the body, as a Markdown link."""
    return _MARKDOWN_PILL.sub(lambda found: unquote(found[1]) + gap, text)


def is_described(content: Json, msgtype: str) -> bool:
    """A message of an unknown kind is taken for its body, as clients take it, if it has one."""
    if msgtype in _DESCRIPTIONS or msgtype in _GALLERIES:
        return True
    return msgtype not in ("", *_TEXTS) and not text_at(content, "body").strip()


def extras_of(content: Json, msgtype: str) -> MessageExtras:
    relation = object_at(content, "m.relates_to")
    is_in_thread = relation.get("rel_type") == "m.thread"
    # In a thread, every message poses as a reply to the last, for clients without threads.
    is_reply = not (is_in_thread and relation.get("is_falling_back"))
    items = objects_at(content, "itemtypes") if msgtype in _GALLERIES else []
    files = (_attachment(item, text_at(item, "itemtype")) for item in items)
    return MessageExtras(
        _attachment(content, msgtype),
        _event_id(text_at(relation, "event_id")) if is_in_thread else None,
        _event_id(text_at(relation, "m.in_reply_to", "event_id")) if is_reply else None,
        tuple(file for file in files if file and file.medium is Medium.PICTURE),
    )


def poll_question(content: Json) -> str:
    stable = object_at(content, "m.poll", "question")
    return extensible_text(
        stable or object_at(content, "org.matrix.msc3381.poll.start", "question")
    )


def extensible_text(content: Json) -> str:
    """What an event offers to clients that do not know its type (MSC1767)."""
    versions = objects_at(content, "m.text") + objects_at(content, "org.matrix.msc1767.message")
    plain = (it for it in versions if text_at(it, "mimetype") in ("", "text/plain"))
    return text_at(next(plain, None), "body") or text_at(content, "org.matrix.msc1767.text")


def _event_id(text: str) -> EventId | None:
    return EventId(text) if _EVENT_ID.fullmatch(text) else None


def _description(content: Json, msgtype: str, body: str) -> str:
    """A body that is not the file's name is its caption."""
    what = _DESCRIPTIONS.get(msgtype, _UNKNOWN)
    name = text_at(content, "filename") or body
    caption = body if body != name else ""
    place = text_at(content, "geo_uri")
    details = " ".join(filter(None, [name, "" if place in name else place]))
    return f"[sent {what}{': ' if details else ''}{details}] {caption}".rstrip()


def _attachment(content: Json, msgtype: str) -> Attachment | None:
    info = object_at(content, "info")
    mime = text_at(info, "mimetype")
    if msgtype == "m.audio":
        return _file(content, Medium.SOUND, mime)
    # Some clients send a picture as a file, to keep its quality or since they cannot show it.
    if msgtype == "m.image" or (msgtype == "m.file" and mime.startswith("image/")):
        thumbnail = _file(info, Medium.PICTURE, "", prefix="thumbnail_")
        picture = _file(content, Medium.PICTURE, mime)
        return replace(picture, thumbnail=thumbnail) if thumbnail.url else picture
    return None


def _file(content: Json, medium: Medium, mime: str, prefix: str = "") -> Attachment:
    file = object_at(content, f"{prefix}file")
    if not file:
        return Attachment(medium, text_at(content, f"{prefix}url"), mime)
    secret = text_at(file, "key", "k"), text_at(file, "hashes", "sha256"), text_at(file, "iv")
    return Attachment(medium, text_at(file, "url"), mime, secret)


def _without_fallback(body: str, formatted: str) -> str:
    """Older clients open a reply with what it refers to: `> <@its:author> its text`.

    Some bridges name the author otherwise, and then only the HTML tells it from a quotation.
    """
    if not (_FALLBACK.match(body) or formatted.startswith("<mx-reply>")):
        return body
    rest = "\n".join(dropwhile(lambda line: line.startswith(">"), body.split("\n")))
    return rest.removeprefix("\n") or body


def _without_leading_pill(body: str, formatted: str) -> str:
    """A name of any length, with which the client has addressed a command to the bot."""
    if found := _MARKDOWN_PILL.match(body):
        return body[found.end() :].lstrip(":：,， ")
    shown = html.unescape(found[2]).lstrip("@") if (found := _PILL.search(formatted)) else ""
    rest = body.lstrip("@")
    return rest[len(shown) :].lstrip(":：,， ") if shown and rest.startswith(shown) else body


def _with_ids_for_pills(body: str, formatted: str, invocation: Invocation) -> str:
    """A mention pill leaves only a display name in the body; the id is in the HTML."""
    has_heading = invocation.name in _HAVE_A_HEADING
    if _MARKDOWN_PILL.search(body):
        gap = " " if has_heading else ""  # Lest a colon and a number pass for the id's port.
        return with_ids_for_links(body, gap)
    done, rest = _cut_at_sign(body)
    for between, target, shown in _pills_after_sign(formatted):
        # The name may also stand in the plain words before the pill, as "or" does in "for".
        *before, after = rest.split(shown, between.count(shown) + 1)
        if before:
            done += f"{shown.join(before).removesuffix('@').removesuffix(' ')} {target} "
            rest = (after if has_heading else after.lstrip(":")).removeprefix(" ")
    return done + rest


def _pills_after_sign(formatted: str) -> Iterator[tuple[str, str, str]]:
    has_begun = False
    for between, target, shown in _pills(formatted):
        if not has_begun:
            has_begun, between = bool(_SIGN.search(between)), _cut_at_sign(between)[1]
        if has_begun:
            yield between, target, shown


def _pills(formatted: str) -> Iterator[tuple[str, str, str]]:
    """For each: the text since the last pill, its id, and the name that it shows."""
    parts = _PILL.split(formatted, _MAX_PILLS)
    for markup, target, shown in zip(parts[::3], parts[1::3], parts[2::3], strict=False):
        yield html.unescape(_TAG.sub("", markup)), unquote(target), html.unescape(shown) or shown


def _cut_at_sign(text: str) -> tuple[str, str]:
    at = found.end() if (found := _SIGN.search(text)) else 0
    return text[:at], text[at:]
