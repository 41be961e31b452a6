"""Decides whom each event of the stream is for: the open turn, the owner, or nobody."""

from bridge.companions.pouchy.clips import Clips
from bridge.companions.pouchy.position import StreamPosition
from bridge.companions.pouchy.tools import ToolRunner
from bridge.companions.pouchy.turn import Turn
from bridge.companions.pouchy.wire import (
    Ack,
    AgentError,
    CallsOwed,
    Clip,
    Confirmation,
    Frame,
    Message,
    Oversized,
)
from bridge.companions.protocol import ChatInfo, ForOwner, ForOwnerKind, Host
from bridge.core.spending import TokenCount


class EventRouter:
    def __init__(
        self, host: Host, chat: ChatInfo, position: StreamPosition, tools: ToolRunner
    ) -> None:
        self._host = host
        self._chat = chat
        self._position = position
        self._tools = tools
        self.clips = Clips()
        self._last_answered: Turn | None = None
        """The turn whose reply is the stream's latest message."""
        self.endings = 0
        """Counts signs that some turn has ended, which a turn that met a 409 waits for."""

    async def route(self, frame: Frame, ack: Ack, turn: Turn | None) -> None:
        if ack.speaks and isinstance(frame.event, Message):
            # A message known from its done frame counts too: only the stream shows the order.
            self.clips.hear_message(frame.event.id)
        if isinstance(frame.event, Message):
            self._last_answered = turn if turn and turn.is_named_by(frame.event) else None
        # An event that names no turn, and is from before the handshake, is not about this post.
        is_stale = frame.cursor is not None and frame.cursor <= ack.resume_cursor
        match event := frame.event:
            case None:
                pass
            case CallsOwed(calls):
                self._tools.answer(calls, turn)
            case Clip(link):
                self.clips.hear_clip(link)
            case TokenCount():
                if turn and turn is self._last_answered:
                    turn.tokens = turn.tokens or event
                self._last_answered = None
            case Oversized():
                if turn and turn.may_be_running and not is_stale:
                    turn.is_too_long = True
            case _ if event.id in self._position.seen:
                pass
            case Confirmation():
                await self._pass_to_owner(event.id, ForOwnerKind.CONFIRMATION, event.summary)
            case Message():
                await self._route_message(event, ack, turn)
                self.endings += 1
            case AgentError():
                if turn:
                    turn.calls.clear()
                if turn and not is_stale:
                    turn.fail()
                self._position.remember(event.id)
                self.endings += 1

    async def _route_message(self, message: Message, ack: Ack, turn: Turn | None) -> None:
        if message.reply_to:
            if turn and turn.is_named_by(message):
                turn.hear(message)
            elif turn:  # The calls before it on the stream were that other turn's.
                turn.calls.clear()
        elif ack.labels_replies:
            await self._pass_unprompted(message)
        elif self._position.drops_next_message:
            self._position.drops_next_message = False
            self._position.remember(message.id)
        elif turn and turn.may_be_running and turn.reply is None:
            turn.hear(message)
            self._position.remember(message.id)
        else:
            if turn and turn.reply and not (turn.is_blocked or message.is_empty):
                turn.is_ambiguous = True
                await self._pass_unprompted(turn.reply)
            await self._pass_unprompted(message)

    async def _pass_unprompted(self, message: Message) -> None:
        """Attachments are only named: the owner has them in Pouchy."""
        if not message.is_empty:
            lines = [message.text, *(f"📎 {file.name}" for file in message.attachments)]
            await self._pass_to_owner(message.id, ForOwnerKind.UNPROMPTED, "\n".join(lines).strip())

    async def _pass_to_owner(self, event_id: str, kind: ForOwnerKind, text: str) -> None:
        # Nothing promises that an envelope's id is unique beyond its session.
        message = ForOwner(f"{self._position.session}/{event_id}", kind, text)
        await self._host.pass_to_owner(self._chat, message)
        self._position.remember(event_id)
        await self._position.save()
