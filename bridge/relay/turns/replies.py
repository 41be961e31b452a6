"""Making the events of a reply: labelled for people, and marked for machines."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import structlog

from bridge.children import ChildFailed, Children
from bridge.companions.protocol import Reply
from bridge.core.conversations import Owner, Waiting
from bridge.core.events import ANSWERS, ON_BEHALF_OF
from bridge.core.ids import EventId, UserId
from bridge.core.limits import clip
from bridge.core.media import File
from bridge.core.names import tidy_name
from bridge.matrix.media import file_content
from bridge.matrix.render import is_quick_to_render, render_as_written, render_reply
from bridge.relay.turns.sounds import seconds_of
from bridge.texts import Phrase

log = structlog.get_logger()

Parts = list[dict[str, Any]]

_LONGEST_FALLBACK = 1000
_CHILDREN = Children(at_once=2, megabytes=100, cpu_seconds=3)


def label_for(owner: Owner, name: str) -> Phrase:
    if owner.rules.label:
        return Phrase("lines", lines=owner.rules.label)
    if owner.companion_name:
        return Phrase("named_label", owner=name, companion=owner.companion_name)
    return Phrase("label", owner=name)


async def render(text: str, label: str) -> Parts:
    """Never within a transaction: pages of contrived Markdown can take seconds."""
    if is_quick_to_render(text):
        return render_reply(text, label)
    try:
        return await _CHILDREN.run(render_reply, text, label)
    except ChildFailed as failure:
        log.warning("a reply goes unformatted", cause=str(failure))
        return render_as_written(text, label)


async def render_whole(reply: Reply, label: str) -> Parts:
    parts = await render(reply.text, label) if reply.text.strip() else []
    for file in reply.files:
        parts.append(await asyncio.to_thread(file_content, file, label))
    if reply.speech:
        speech = await _measured(reply.speech)
        parts.append(await asyncio.to_thread(file_content, speech, label, is_voice=True))
    return parts


async def _measured(speech: File) -> File:
    if speech.seconds is None:
        with suppress(ChildFailed):
            return replace(speech, seconds=await _CHILDREN.run(seconds_of, speech.data))
    return speech


def summary(reply: Reply) -> str:
    """The reply as a draft, a digest or a recap shows it."""
    names = [f"📎 {tidy_name(file.name)}" for file in reply.files]
    return "\n".join(filter(str.strip, [reply.text, *names]))


def marked(parts: Parts, owner: UserId, answered: Sequence[Waiting]) -> Parts:
    events = [message.event for message in answered if not message.card]
    marks: dict[str, Any] = {ON_BEHALF_OF: owner, ANSWERS: events}
    if answered and (thread := answered[-1].extras.thread):
        marks["m.relates_to"] = {
            "rel_type": "m.thread",
            "event_id": thread,
            "is_falling_back": True,
            "m.in_reply_to": {"event_id": events[-1] if events else thread},
        }
    return [part | marks for part in parts]


def with_word_on_stop(parts: Parts, language: str) -> Parts:
    """At the end of the last text. An event has room to spare for one line."""
    texts = [at for at, part in enumerate(parts) if "filename" not in part]
    at, line = max(texts, default=0), Phrase("opt_out.hint")
    part = parts[at] | {"body": f"{parts[at]['body']}\n\n{line.plain(language)}"}
    if html := part.get("formatted_body"):
        part["formatted_body"] = f"{html}<p><em>{line.html(language)}</em></p>"
    return [*parts[:at], part, *parts[at + 1 :]]


def fixed_reply(waiting: Waiting, label: str) -> Parts:
    """Its text is the bridge's own, and short."""
    enclosure = waiting.extras.enclosure
    files = [file_content(enclosure.file, label)] if enclosure else []
    return [*render_as_written(waiting.text, label), *files]


def unmarked(part: Mapping[str, Any]) -> dict[str, Any]:
    """A part without what ties it to its conversation."""
    marks = (ON_BEHALF_OF, ANSWERS, "m.relates_to")
    return {key: value for key, value in part.items() if key not in marks}


def as_edit(part: Mapping[str, Any], target: EventId) -> dict[str, Any]:
    """The fallback is kept short, since the whole text twice might not fit in one event."""
    return {
        "msgtype": part["msgtype"],
        "body": f"* {clip(part['body'], _LONGEST_FALLBACK)}",
        "m.mentions": {},
        "m.new_content": {key: value for key, value in part.items() if key != "m.relates_to"},
        "m.relates_to": {"rel_type": "m.replace", "event_id": target},
        ON_BEHALF_OF: part[ON_BEHALF_OF],
    }
