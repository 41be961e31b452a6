"""A companion's reply as the contents of one or more labelled `m.room.message` events."""

import json
import re
from functools import lru_cache, partial
from html import escape
from typing import Any

from bridge.matrix.markup import to_html
from bridge.matrix.split import split

MAX_CONTENT_BYTES = 36_000
"""An event holds 65,536. Encryption adds a third, and the markers and the envelope need room."""

_MAX_LABEL_LENGTH = 500
# UTF-8 has no lone surrogates, and PostgreSQL takes no NUL.
_UNSENDABLE = re.compile(r"[\x00\ud800-\udfff]")


def render_reply(text: str, label: str) -> list[dict[str, Any]]:
    """The contents to send, in order. Each carries the label, and none mentions anybody.

    The time grows in line with the text, but reaches seconds for pages of contrived Markdown.
    """
    text, label = _sendable(text), _sendable(label[:_MAX_LABEL_LENGTH])
    content = lru_cache(1)(partial(_content, label=label))  # What has just fitted is wanted next.
    parts = split(text, lambda part: len(part) <= MAX_CONTENT_BYTES and _fits(content(part)))
    return [dict(content(part)) for part in parts if part.strip()] or [content("")]


def render_notice(body: str, html: str, msgtype: str) -> list[dict[str, Any]]:
    """The bridge's own words. Too many for one event go as plain text, in several."""
    plain: dict[str, Any] = {"msgtype": msgtype, "body": _sendable(body), "m.mentions": {}}
    whole = plain | {"format": "org.matrix.custom.html", "formatted_body": _sendable(html)}
    if len(json.dumps(whole)) <= MAX_CONTENT_BYTES:
        return [whole]
    parts = split(plain["body"], lambda part: len(json.dumps(part)) <= MAX_CONTENT_BYTES)
    return [plain | {"body": part} for part in parts]


def _sendable(text: str) -> str:
    return _UNSENDABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def _fits(content: dict[str, Any]) -> bool:
    # JSON with ASCII escapes is never shorter than in UTF-8, so this covers both.
    return len(json.dumps(content, separators=(",", ":"))) <= MAX_CONTENT_BYTES


def _content(markdown: str, label: str) -> dict[str, Any]:
    html = to_html(markdown)
    if not html.startswith("<p>"):
        body, html = f"{label}\n{markdown}", f"<p>{escape(label)}</p>{html}"
    else:
        lead = label if label.endswith("：") else f"{label} "  # That colon brings its own space.
        body, html = lead + markdown, f"<p>{escape(lead)}{html.removeprefix('<p>')}"
    return {
        "msgtype": "m.text",
        "body": body,
        "format": "org.matrix.custom.html",
        "formatted_body": _without_lone_paragraph(html),
        "m.mentions": {},
    }


def _without_lone_paragraph(html: str) -> str:
    """Clients put margins around a paragraph, which a one-line message should not have."""
    inner, _, rest = html.removeprefix("<p>").partition("</p>")
    return html if rest else inner
