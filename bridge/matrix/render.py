"""A companion's reply as the contents of one or more labelled `m.room.message` events."""

import json
import re
from functools import lru_cache, partial
from html import escape
from typing import Any

from bridge.matrix.markup import to_html
from bridge.matrix.split import split, split_plain

MAX_CONTENT_BYTES = 36_000
"""An event holds 65,536. Encryption adds a third, and the markers and the envelope need room."""

_MAX_LABEL_LENGTH = 500
_MARK = re.compile(r"[\r\n!-/:-@\[-`{-~]")
_FEW_MARKS = 1000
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


def is_quick_to_render(text: str) -> bool:
    """Whether it fits one event, and has few enough marks to take only milliseconds."""
    if len(json.dumps(text)) > MAX_CONTENT_BYTES // 3:
        return False
    lines = text.splitlines()
    cells = len(lines) * max((line.count("|") for line in lines), default=0)
    return len(_MARK.findall(text)) + cells <= _FEW_MARKS


def render_as_written(text: str, label: str) -> list[dict[str, Any]]:
    """For a reply whose Markdown could not be rendered."""
    label = _sendable(label[:_MAX_LABEL_LENGTH])

    def content(part: str) -> dict[str, Any]:
        return {"msgtype": "m.text", "body": f"{label}\n{part}", "m.mentions": {}}

    parts = split_plain(_sendable(text), lambda part: _fits(content(part)))
    return [content(part) for part in parts if part.strip()]


def render_notice(body: str, html: str, msgtype: str) -> list[dict[str, Any]]:
    """The bridge's own words. Too many for one event go as plain text, in several."""
    plain: dict[str, Any] = {"msgtype": msgtype, "body": _sendable(body), "m.mentions": {}}
    whole = plain | {"format": "org.matrix.custom.html", "formatted_body": _sendable(html)}
    if len(json.dumps(whole)) <= MAX_CONTENT_BYTES:
        return [whole]
    parts = split_plain(plain["body"], lambda part: len(json.dumps(part)) <= MAX_CONTENT_BYTES)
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
