"""How far a session's event stream has been dealt with, and the checkpoint that records it."""

import asyncio
import json
from collections import deque
from collections.abc import Callable

from bridge.companions.pouchy.wire import Ack
from bridge.companions.protocol import ChatInfo, Checkpoint, Host
from bridge.core.wire import count_at, parse_object, text_at, texts_at

REMEMBERED_IDS = 256


class StreamPosition:
    def __init__(self, host: Host, chat: ChatInfo, may_save: Callable[[], bool]) -> None:
        self._host = host
        self._chat = chat
        self._may_save = may_save
        self._saved: Checkpoint | None = None
        self.saving = asyncio.Lock()

        self.session = ""
        self.cursor = 0
        self.seen: deque[str] = deque(maxlen=REMEMBERED_IDS)
        """An old server gives a cursor only as a window ends, so a dropped stream replays."""
        self.drops_next_message = False
        """Moderation's canned text, or the end of a silent turn, is still to come. On an old server
        it will not say that it is that."""
        self.refuses_instructions = False
        """The server has taken an input only without them."""
        self.is_at_rest = False
        """The session was closed with no turn running, so its backlog can hold no reply."""

    @property
    def checkpoint(self) -> Checkpoint:
        state = {
            "session": self.session,
            "cursor": self.cursor,
            "seen": list(self.seen),
            "expects_refusal": self.drops_next_message,
            "refuses_instructions": self.refuses_instructions,
            "is_at_rest": self.is_at_rest,
        }
        return Checkpoint(json.dumps(state, separators=(",", ":")))

    async def load(self) -> None:
        """A checkpoint that cannot be read, such as another backend's, counts as none."""
        self._saved = await self._host.load_checkpoint(self._chat)
        state = parse_object(self._saved or "")
        self.session = text_at(state, "session")
        self.cursor = count_at(state, "cursor") or 0
        self.seen.extend(texts_at(state, "seen"))
        self.drops_next_message = state.get("expects_refusal") is True
        self.refuses_instructions = state.get("refuses_instructions") is True
        self.is_at_rest = state.get("is_at_rest") is True

    async def save(self) -> None:
        async with self.saving:
            if self._may_save() and (checkpoint := self.checkpoint) != self._saved:
                await self._host.save_checkpoint(self._chat, checkpoint)
                self._saved = checkpoint

    def follow(self, ack: Ack) -> bool:
        """Adopt the handshake's session. True if a turn posted earlier may be found in it.

        Our own cursor is kept where it can be: the server's would skip all that landed meanwhile.
        """
        is_resumed = ack.session == self.session and self.cursor <= ack.resume_cursor
        was_at_rest, self.is_at_rest = self.is_at_rest, False
        if not is_resumed:
            self.session, self.cursor = ack.session, ack.resume_cursor
            self.drops_next_message = self.refuses_instructions = False
            self.seen.clear()
        return is_resumed and not was_at_rest

    def remember(self, event_id: str) -> None:
        if event_id not in self.seen:
            self.seen.append(event_id)

    def rewind(self, cursor: int, event_id: str) -> None:
        """Have an event read again, from a cursor that lies before it."""
        self.cursor = cursor
        if event_id in self.seen:
            self.seen.remove(event_id)
