"""What a message says, and what it brings. The descriptions are for the companion to read."""

import html
import re
from itertools import dropwhile
from urllib.parse import unquote

from bridge.core.ids import EventId
from bridge.core.media import Attachment, Medium, MessageExtras
from bridge.core.syntax import parse_command
from bridge.core.wire import Json, object_at, objects_at, text_at

_PILL = re.compile(
    r"""<a href=["']https://matrix\.to/#/([@!%][^"'?/<>]{0,800}+)[^<>]{0,800}+>([^<>]{1,800}+)</a>"""
)
_MARKDOWN_PILL = re.compile(
    r"\[[^\[\]]{1,800}+\]\(https://matrix\.to/#/([@!%][^?/() ]{1,800}+)[^() ]{0,800}+\)"
)
_MAX_PILLS = 50
_UP_TO_ARGUMENTS = re.compile(r"[^!！]*+[!！] ?[^ ]*+ ")
_EVENT_ID = re.compile(r"\$[!-~]{1,254}")
_MEDIA = {"m.image": Medium.PICTURE, "m.audio": Medium.SOUND}
DESCRIPTIONS = {
    "m.image": "a picture",
    "m.video": "a video",
    "m.audio": "a voice message or audio file",
    "m.file": "a file",
    "m.location": "a location",
    "m.poll": "a poll",
    "m.sticker": "a sticker",
}


def text_of(content: Json, msgtype: str) -> str:
    body = text_at(content, "body")
    if object_at(content, "m.relates_to", "m.in_reply_to"):
        body = _without_quotation(body)
    if msgtype in DESCRIPTIONS:
        return _description(content, DESCRIPTIONS[msgtype], body)
    if msgtype == "m.emote":
        return f"*{body}*"
    formatted = text_at(content, "formatted_body").rpartition("</mx-reply>")[2]
    if parse_command(body):
        return _with_ids_for_pills(body, formatted)
    if parse_command(rest := _without_leading_pill(body, formatted)):
        return _with_ids_for_pills(rest, formatted)
    return body


def extras_of(content: Json, msgtype: str) -> MessageExtras:
    relation = object_at(content, "m.relates_to")
    is_in_thread = relation.get("rel_type") == "m.thread"
    # In a thread, every message poses as a reply to the last, for clients without threads.
    is_reply = not (is_in_thread and relation.get("is_falling_back"))
    return MessageExtras(
        _attachment(content, _MEDIA[msgtype]) if msgtype in _MEDIA else None,
        _event_id(text_at(relation, "event_id")) if is_in_thread else None,
        _event_id(text_at(relation, "m.in_reply_to", "event_id")) if is_reply else None,
    )


def poll_question(content: Json) -> str:
    stable = objects_at(content, "m.poll", "question", "m.text")
    unstable = text_at(
        content, "org.matrix.msc3381.poll.start", "question", "org.matrix.msc1767.text"
    )
    return text_at(stable[0], "body") if stable else unstable


def _event_id(text: str) -> EventId | None:
    return EventId(text) if _EVENT_ID.fullmatch(text) else None


def _description(content: Json, what: str, body: str) -> str:
    """A body that is not the file's name is its caption."""
    name = text_at(content, "filename") or body
    caption = body if body != name else ""
    place = text_at(content, "geo_uri")
    details = " ".join(filter(None, [name, "" if place in name else place]))
    return f"[sent {what}{': ' if details else ''}{details}] {caption}".rstrip()


def _attachment(content: Json, medium: Medium) -> Attachment:
    mime, file = text_at(content, "info", "mimetype"), object_at(content, "file")
    if not file:
        return Attachment(medium, text_at(content, "url"), mime)
    secret = text_at(file, "key", "k"), text_at(file, "hashes", "sha256"), text_at(file, "iv")
    return Attachment(medium, text_at(file, "url"), mime, secret)


def _without_quotation(body: str) -> str:
    """Older clients open a reply with the text that it refers to, each line after `> `."""
    if not body.startswith("> "):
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


def _with_ids_for_pills(body: str, formatted: str) -> str:
    """A mention pill leaves only a display name in the body; the id is in the HTML.

    Some clients write it into the body as a Markdown link instead.
    """
    if _MARKDOWN_PILL.search(body):
        return _MARKDOWN_PILL.sub(lambda found: unquote(found[1]), body)
    name = _UP_TO_ARGUMENTS.match(body)
    done, rest = (name[0], body[name.end() :]) if name else (body, "")
    for target, shown in _PILL.findall(formatted)[:_MAX_PILLS]:
        before, found, after = rest.partition(html.unescape(shown))
        if found:
            done, rest = f"{done}{before.removesuffix('@')} {unquote(target)} ", after.lstrip(":")
    return done + rest
