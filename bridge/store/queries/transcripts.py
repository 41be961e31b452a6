"""A conversation's transcript: its settled messages, its replies and its tool calls.

It has no table of its own. Each text is stored once, in `inbox`, `turns` or `tool_calls`, so an
edit, a deletion, `retention` and `!forget` cannot miss a copy.
"""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import bindparam, func, select, update

from bridge.core.calls import Ending
from bridge.core.events import Edit
from bridge.core.ids import EventId, RoomKey, TurnId, UserId
from bridge.core.lanes import ConversationLane
from bridge.core.reasons import Reason
from bridge.core.rooms import Room
from bridge.core.transcript import Said, Transcript
from bridge.core.turns import FIXED_REPLIES, Turn
from bridge.store.queries import Queries, columns_for
from bridge.store.queries.inbox import IS_TALK, Inbox
from bridge.store.queries.opt_outs import WAS_OPTED_OUT
from bridge.store.queries.tool_calls import ToolCalls
from bridge.store.tables import calls, inbox, outbox, rooms, turns

_TURNS = (
    select(*columns_for(Turn, turns))
    .where(turns.c.room == bindparam("room"), turns.c.has_reply, turns.c.finished_at.is_not(None))
    .where(*(turns.c.cause != each for each in FIXED_REPLIES))
    .order_by(turns.c.started_at.desc(), turns.c.finished_at.desc())
    .limit(bindparam("limit"))
)
_MESSAGES = (
    select(*inbox.c["sender", "text", "outcome", "turn", "edit", "card"])
    .join_from(inbox, rooms)
    .where(inbox.c.room == bindparam("room"), inbox.c.finished_at.is_not(None))
    .where(~WAS_OPTED_OUT, *(inbox.c.cause != each for each in FIXED_REPLIES))
    .where(inbox.c.text.is_not(None) | inbox.c.turn.is_not(None))
    .order_by(inbox.c.number.desc())
    .limit(bindparam("limit"))
)


@dataclass(frozen=True, slots=True)
class KeptCall:
    number: int
    rang_at: datetime
    answered_at: datetime | None
    finished_at: datetime | None
    ending: Ending | None


class Transcripts(Queries):
    async def read(self, room: Room, messages: int) -> Transcript:
        """As far back as that many messages. With none, it holds only the last reply."""
        rows = await self._run(_TURNS, {"room": room.key, "limit": messages + 1})
        replied = [Turn(*row) for row in reversed(rows)]
        if not messages:
            return Transcript(turns=replied)
        rows = await self._run(_MESSAGES, {"room": room.key, "limit": messages})
        said = []
        for sender, text, outcome, turn, edit, card in reversed(rows):
            text = "" if card else text or ""
            said.append(Said(sender == room.person, text, outcome, turn, bool(edit), bool(card)))
        tools = ToolCalls(self._executor, self._wake)
        return Transcript(said, replied, await tools.of_turns(room.key, [t.id for t in replied]))

    async def replies(self, room: RoomKey, after: Turn | None, limit: int) -> list[Turn]:
        """A page of the turns that have a reply, sent or not."""
        query = select(*columns_for(Turn, turns)).where(turns.c.room == room, turns.c.has_reply)
        if after:
            is_later = (turns.c.started_at > after.started_at) | (turns.c.id > after.id)
            query = query.where(turns.c.started_at >= after.started_at, is_later)
        rows = await self._run(query.order_by(turns.c.started_at, turns.c.id).limit(limit))
        return [Turn(*row) for row in rows]

    async def calls(self, room: RoomKey, after: KeptCall | None, limit: int) -> list[KeptCall]:
        """A page of them."""
        later = calls.c.room == room, calls.c.number > (after.number if after else 0)
        query = select(*columns_for(KeptCall, calls)).where(*later).order_by(calls.c.number)
        return [KeptCall(*row) for row in await self._run(query.limit(limit))]

    async def sizes(self, room: Room) -> tuple[int, int, int]:
        """How many messages of its visitor's, replies and calls it holds."""
        counts = (
            select(func.count()).where(*which).scalar_subquery()
            for which in (
                (inbox.c.room == room.key, inbox.c.sender == room.visitor),
                (turns.c.room == room.key, turns.c.has_reply),
                (calls.c.room == room.key,),
            )
        )
        return tuple((await self._run(select(*counts))).first())

    async def turns_with(self, visitor: UserId) -> dict[UserId, int]:
        """How many each owner has on record. They outlive an erased chat, for the limits."""
        counts = select(turns.c.owner, func.count()).where(turns.c.visitor == visitor)
        return dict(await self._run(counts.group_by(turns.c.owner)))

    async def text_of(self, room: RoomKey, event: EventId) -> str | None:
        """A message as it now stands. None if its first text does, and is not kept."""
        query = select(*inbox.c["text", "edit"]).where(inbox.c.room == room, inbox.c.event == event)
        text, edit = (await self._run(query)).first() or (None, None)
        return text or ("" if edit else None)

    async def is_readable(self, room: RoomKey, event: EventId, sender: UserId) -> bool:
        """Whether it is their message, and from outside their opt-outs."""
        theirs = inbox.c.room == room, inbox.c.event == event, inbox.c.sender == sender
        return bool(
            await self._value(select(~WAS_OPTED_OUT).join_from(inbox, rooms).where(*theirs))
        )

    async def edit(self, room: Room, edit: Edit) -> TurnId | None:
        """Only a text that is kept is replaced. Gives the last turn to have taken the message."""
        message = edit.message
        own = (
            inbox.c.room == room.key,
            inbox.c.event == edit.target,
            inbox.c.sender == message.sender,
            IS_TALK,
        )
        edited = update(inbox).where(*own, inbox.c.text.is_not(None)).returning(inbox.c.turn)
        rows = await self._run(edited.values(text=message.text, edit=message.id))
        if not rows and room.is_linked and message.sender == room.person:
            await self._change_reply(room.key, edit.target, own_text=message.text)
        turn: TurnId | None = rows.scalar()
        return turn

    async def delete(self, room: RoomKey, event: EventId, now: datetime) -> None:
        """Erase a message or a reply. A deleted edit takes its message, whose old text is gone."""
        edited = select(inbox.c.event).where(inbox.c.edit == event, inbox.c.room == room)
        event = (await self._run(edited)).scalar() or event
        await Inbox(self._executor, self._wake).withdraw(room, event, now)
        erased = update(inbox).where(inbox.c.room == room, inbox.c.event == event)
        rows = await self._run(erased.values(text=None, extras=None).returning(inbox.c.turn))
        if not rows:
            await self._change_reply(room, event, reply=None, own_text=None, is_redacted=True)
        elif turn := rows.scalar():
            await self.withhold_reply(room, turn)

    async def withhold_reply(self, room: RoomKey, turn: TurnId) -> None:
        """It may repeat words that have been taken back, and so may the drafts that it replaced."""
        affected = (turns.c.id == turn) | (turns.c.outcome == Reason.OVERTAKEN)
        await self._run(
            update(turns).where(turns.c.room == room, affected).values(is_redacted=True)
        )

    async def withhold_replies_since(self, room: RoomKey, moment: datetime) -> None:
        """Any reply since then may repeat a note, if only from the reply before it."""
        self._wake(ConversationLane(room))
        is_open = turns.c.finished_at.is_(None)
        is_made = turns.c.cause.not_in(FIXED_REPLIES) & ~(is_open & turns.c.own_text.is_not(None))
        since = turns.c.room == room, is_made, is_open | (turns.c.finished_at >= moment)
        await self._run(update(turns).where(*since).values(is_redacted=True))

    async def _change_reply(self, room: RoomKey, event: EventId, **changes: object) -> None:
        sent = select(outbox.c.turn).where(outbox.c.event == event, outbox.c.room == room)
        sent = sent.where(outbox.c.retracted_at.is_(None))
        await self._run(update(turns).where(turns.c.id.in_(sent)).values(changes))
