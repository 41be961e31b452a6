"""Showing a reply as it grows, by editing one message. It is the operator's option.

The first sight of it is an ordinary part in the outbox, so it is sent once across a crash. The
stored reply then goes out as its last edit; a turn that ends otherwise has it redacted. Each edit
is an event that holds the text too, so it is recorded before it is sent, and redacted as well.
"""

import asyncio
from contextlib import suppress
from functools import partial

from bridge.core.ids import EventId
from bridge.core.rooms import Room
from bridge.matrix.account import Account
from bridge.matrix.errors import Denied, MatrixError
from bridge.relay.turns.gate import Gate, NotNow
from bridge.relay.turns.plan import Ask, Retract
from bridge.relay.turns.replies import as_edit, marked, render
from bridge.store import Database, StoreUnavailable
from bridge.store.queries.outbox import Content

_FIRST_PAUSE_SECONDS = 0.5
_PAUSE_GROWTH = 1.5
_LONGEST_PREVIEW = 2500


class Preview:
    def __init__(self, gate: Gate, account: Account, ask: Ask) -> None:
        self._database, self._account, self._ask = gate.database, account, ask
        self._check = partial(gate.check, account, ask.conversation)
        self._text = ""
        self._is_over = asyncio.Event()

    def grow(self, text: str) -> None:
        self._text = text[:_LONGEST_PREVIEW]

    def end(self) -> None:
        """Not a cancellation, which could leave it unknown whether something was sent."""
        self._is_over.set()

    async def run(self, max_edits: int) -> None:
        """Each pause is longer than the last, so that the edits last out a long reply."""
        shown, event, sends = "", None, 0
        with suppress(NotNow, MatrixError, StoreUnavailable):
            while sends < max_edits:  # The first send is no edit, and the stored reply is one.
                with suppress(TimeoutError):
                    async with asyncio.timeout(_FIRST_PAUSE_SECONDS * _PAUSE_GROWTH**sends):
                        await self._is_over.wait()
                        return
                if self._text.strip() and self._text != shown and self._account.has_sends_to_spare:
                    shown, sends = self._text, sends + 1
                    content = await self._content(shown)
                    await self._check()  # Before it is stored, as well as before it is sent.
                    if not (sent := await self._show(content, event, sends)):
                        return
                    event = event or sent

    async def _content(self, text: str) -> Content:
        conversation = self._ask.conversation
        parts = await render(f"{text} …", self._ask.label)
        return marked(parts, conversation.room.person, conversation.messages)[0]

    async def _show(self, content: Content, preview: EventId | None, number: int) -> EventId | None:
        """Send the preview, or an edit of it. None if the chat has just been erased."""
        room, turn = self._ask.conversation.room, self._ask.turn
        async with self._database.transaction() as tx:
            await tx.locks.rooms(room.key)
            if await tx.turns.open_in(room.key) is None:
                return None
            if preview:
                content = as_edit(content, preview)
                part = await tx.outbox.add_preview_edit(room.key, turn.id, number, tx.now)
            else:
                part = await tx.outbox.add_preview(room.key, turn.id, content, tx.now)
        event = await self._account.send(room.id, content, part, self._check, is_optional=True)
        async with self._database.transaction() as tx:
            await tx.outbox.finish(part, event, tx.now)
        return event


async def retract(database: Database, account: Account, room: Room, plan: Retract) -> None:
    for part, event in plan.events.items():
        with suppress(Denied):
            await account.redact(room.id, event)
        async with database.transaction() as tx:
            await tx.outbox.remove(part)
