"""Keeping one chat from flooding its owner with notices.

Each chat has an allowance. Past it, its notices are held, and then go out together as one.
"""

import json
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from bridge.core.ids import RoomKey, UserId
from bridge.core.limits import MINUTE
from bridge.matrix.render import render_notice
from bridge.store import Transaction
from bridge.store.queries.outbox import Content, Outgoing
from bridge.texts import Phrase

NOTICES_AT_ONCE = 10
BETWEEN_NOTICES = MINUTE
_MOST_READ_PER_KIND = 200
_MOST_BYTES = 30_000
"""So that what is shown fits in one event, with the line about the rest."""


async def spend_allowance(tx: Transaction, person: UserId, chat: RoomKey) -> datetime | None:
    """None if a notice may go now; else the time until which it is held."""
    topic, whole = f"allowance:{chat}", NOTICES_AT_ONCE * BETWEEN_NOTICES
    refilled_at = max(await tx.told.until(person, topic) or tx.now, tx.now)
    if refilled_at > tx.now + 2 * whole:  # The clock has been set back.
        refilled_at = tx.now
    if (next_at := refilled_at + BETWEEN_NOTICES - whole) > tx.now:
        return next_at
    await tx.told.remember(person, topic, refilled_at + BETWEEN_NOTICES)
    return None


async def merge_held(tx: Transaction, person: UserId, chat: RoomKey) -> None:
    """Turn a chat's held notices into one. What does not fit is counted, the commonest first."""
    await tx.locks.rooms(chat)
    kinds = await tx.outbox.held_kinds(person, chat)
    if not kinds:
        return
    shown: list[Outgoing] = []
    sizes: dict[str, int] = {}
    for kind in sorted(kinds, key=kinds.__getitem__):
        for notice in await tx.outbox.held(person, chat, kind, _MOST_READ_PER_KIND):
            more = sizes | {notice.content["body"]: len(json.dumps(notice.content))}
            if sum(more.values()) > _MOST_BYTES and sizes:
                break
            sizes = more
            shown.append(notice)
    shown.sort(key=lambda notice: notice.number)
    unshown = sum(kinds.values()) - len(shown)
    merged = _merged([notice.content for notice in shown], unshown, await tx.language_of(person))
    await tx.outbox.remove_held(person, chat)
    await tx.outbox.add_notice(person, merged, tx.now, room=chat)
    await spend_allowance(tx, person, chat)


def _merged(contents: Sequence[Content], unshown: int, language: str) -> Sequence[Content]:
    """A notice that repeats is shown once, with a count."""
    plain, html = [], []
    repeats = Counter((each["body"], each.get("formatted_body")) for each in contents)
    for (body, formatted), times in repeats.items():
        suffix = f" (×{times})" if times > 1 else ""
        plain.append(body + suffix)
        html.append((formatted or Phrase("lines", lines=body).html()) + suffix)
    if unshown:
        rest = Phrase("notices.more", count=unshown)
        plain.append(rest.plain(language))
        html.append(rest.html(language))
    return render_notice("\n".join(plain), "<br>".join(html), "m.text")
