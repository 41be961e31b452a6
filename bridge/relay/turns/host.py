"""The relay, as the backends see it: the `Host` of `bridge.companions.protocol`."""

import hashlib
from collections.abc import Sequence

from bridge.companions.errors import Refused
from bridge.companions.protocol import Aside, Checkpoint, Seat, Tool, ToolCall, ToolResult
from bridge.core.clock import Clock
from bridge.core.events import Message
from bridge.core.ids import EventId
from bridge.core.limits import DAY, HOUR
from bridge.core.reasons import Reason
from bridge.core.recap import clip
from bridge.relay.notices.queue import Notices, visitor_link
from bridge.relay.turns.failures import Faults
from bridge.store import Database, Transaction
from bridge.texts import Phrase, Quotation

CALLS_PER_CHAT_PER_HOUR = 3
CALLS_PER_OWNER_PER_HOUR = 20
_LONGEST_NOTE = 1000

NOTIFY_OWNER = Tool(
    "notify_owner",
    "Send the person you represent a private notification. Use it when the visitor needs them "
    "personally or urgently, or asks you to pass a message on. It does not bring back an answer.",
    {
        "type": "object",
        "properties": {"note": {"type": "string", "description": "What they need to know."}},
        "required": ["note"],
    },
)
_NOTIFIED = ToolResult(ok=True, text="The owner has been notified. They may not see it at once.")


class RelayHost:
    tools: Sequence[Tool] = (NOTIFY_OWNER,)

    def __init__(self, database: Database, notices: Notices, faults: Faults, clock: Clock) -> None:
        self._database = database
        self._notices = notices
        self._faults = faults
        self._clock = clock

    async def use_tool(self, seat: Seat, call: ToolCall) -> ToolResult:
        if call.name != NOTIFY_OWNER.name:
            return ToolResult(ok=False, text="There is no such tool.")
        # Models do not always keep to the schema's name for the one argument.
        texts = (call.arguments.get("note"), *call.arguments.values())
        note = next((each for each in texts if isinstance(each, str) and each.strip()), None)
        if note is None:
            return ToolResult(ok=False, text="Give a note.")
        return await self._notify_owner(seat, call.id, clip(note.strip(), _LONGEST_NOTE))

    async def _notify_owner(self, seat: Seat, call: str, note: str) -> ToolResult:
        """The call is kept beside the messages, which dedupes it and puts it in the digest."""
        now, name = self._clock(), _digest(call, note)
        async with self._database.transaction() as tx:
            room = await tx.rooms.get(seat.conversation)
            if room is None or not await _is_remembered(tx, seat):
                return ToolResult(ok=False, text="The owner cannot be reached.")
            if await tx.inbox.has(room.key, EventId(name)):
                return _NOTIFIED
            recent = await tx.history.calls_for_owner(seat.owner, since=now - HOUR)
            if (
                recent.get(room.key, 0) >= CALLS_PER_CHAT_PER_HOUR
                or sum(recent.values()) >= CALLS_PER_OWNER_PER_HOUR
            ):
                return ToolResult(ok=False, text="Not sent: the owner was notified too often.")
            entry = Message(EventId(name), seat.visitor, note, now)
            await tx.inbox.add_finished(room.key, entry, Reason.CALLED_FOR_OWNER, now, text=note)
            call_for = Phrase("aside.call", who=visitor_link(room), note=Quotation(note))
            await self._notices.tell(tx, seat.owner, call_for, chat=room.key)
        return _NOTIFIED

    async def load_checkpoint(self, seat: Seat) -> Checkpoint | None:
        async with self._database.transaction() as tx:
            stored = await tx.rooms.checkpoint(seat.conversation)
        return Checkpoint(stored) if stored else None

    async def save_checkpoint(self, seat: Seat, checkpoint: Checkpoint) -> None:
        async with self._database.transaction() as tx:
            if await _is_remembered(tx, seat):
                await tx.rooms.save_checkpoint(seat.conversation, checkpoint)

    async def pass_to_owner(self, seat: Seat, aside: Aside) -> None:
        topic = f"aside:{_digest(seat.room, aside.id)}"
        async with self._database.transaction() as tx:
            if await _is_remembered(tx, seat) and await self._notices.is_news(
                tx, seat.owner, topic, per=7 * DAY
            ):
                heading = Phrase(f"aside.{aside.kind}", who=seat.visitor)
                await self._notices.quote(tx, seat.owner, heading, aside.text, seat.conversation)

    async def report_refusal(self, seat: Seat, error: Refused) -> None:
        async with self._database.transaction() as tx:
            await self._faults.refused(tx, seat, error)


async def _is_remembered(tx: Transaction, seat: Seat) -> bool:
    """False for the last word of a session that `!forget`, `!logout` or a new key has dismissed."""
    await tx.locks.owner(seat.owner)
    owner, chat = await tx.owners.get(seat.owner), seat.conversation
    if owner is None or owner.token != seat.token:
        return False
    return bool(await tx.turns.open_in(chat) or await tx.rooms.checkpoint(chat))


def _digest(*names: str) -> str:
    """A backend's ids may be of any length, and need not be unique beyond one session."""
    return hashlib.sha256(ascii(names).encode()).hexdigest()[:32]
