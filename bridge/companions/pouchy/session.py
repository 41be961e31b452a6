"""One conversation's representative session, and the way of a turn through it.

    ask ─► handshake ─► read the backlog ─► post the input ─► done frame ─┬─► reply
           if cold or    if in doubt:            │                        │
           in doubt      the reply may be there  └─► listener ─► router ──┘
              ▲                                  │                  ├─► the owner
              └──── 404, or after a 409 ─────────┘                  └─► tool runner

A turn is *in doubt* when an earlier post may have arrived. On the old format a fresh turn also
needs the backlog out of the way, since there the next message is taken for the reply.
"""

import asyncio
import contextlib
import functools
import time
from collections.abc import AsyncIterator

import structlog

from bridge.companions.errors import (
    AgentFailed,
    CompanionError,
    Forbidden,
    MissingScopes,
    Moderated,
    Rejected,
    ReplyTooLong,
)
from bridge.companions.pouchy.api import Api
from bridge.companions.pouchy.background import Background
from bridge.companions.pouchy.failures import Conflict, NotFound, describe, may_have_taken_effect
from bridge.companions.pouchy.listener import Listener
from bridge.companions.pouchy.media import fetch_reply
from bridge.companions.pouchy.pictures import without_pictures
from bridge.companions.pouchy.position import StreamPosition
from bridge.companions.pouchy.router import EventRouter
from bridge.companions.pouchy.tools import ToolRunner
from bridge.companions.pouchy.turn import Turn
from bridge.companions.pouchy.wire import Ack, Done, Frame, Message
from bridge.companions.protocol import ChatInfo, Host, Question, Reply
from bridge.core.backoff import backoff

log = structlog.get_logger()

_MOST_EXPIRIES = 2
"""In one attempt. A server that loses sessions faster than that is simply unavailable."""


class Session:
    _ack: Ack
    """The answer to the latest handshake. The listener runs only once there is one."""

    def __init__(self, api: Api, host: Host, chat: ChatInfo, background: Background) -> None:
        self._api = api
        self._chat = chat
        self._turn: Turn | None = None
        self._is_ready = False
        self._position = StreamPosition(host, chat, may_save=self._may_save_position)
        self._tools = ToolRunner(api, host, chat, self._position, background)
        self._router = EventRouter(host, chat, self._position, self._tools)
        report_refusal = functools.partial(host.report_refusal, chat)
        self._listener = Listener(api, self._position, background, self._route, report_refusal)

    @property
    def may_be_billed(self) -> bool:
        """A repeat under the same id is free, but only in the session that knows the id."""
        return self._turn is not None and self._turn.is_asked_anew and self._turn.may_be_running

    async def ask(self, chat: ChatInfo, question: Question) -> Reply:
        if _declared(chat) != _declared(self._chat):
            self._chat, self._tools.chat, self._is_ready = chat, chat, False
        if self._turn is None or self._turn.id != question.turn:
            self.settle()
            self._turn = Turn(question, self._api.timing.grace)
        turn = self._turn
        turn.is_asked_anew = False
        if turn.reply is None and not turn.is_blocked:
            await self._run_turn(turn, question)
        if turn.reply and turn.reply.reply_to and not turn.has_verdict:
            await self._recover_verdict(turn, turn.reply, question)
        if turn.is_blocked:
            # No reply will carry this checkpoint, and a restart must not meet the canned text.
            await self._position.save()
            raise Moderated("blocked")
        if turn.is_ambiguous:
            raise Rejected("the reply cannot be told from an unprompted message")
        if turn.reply is None:
            raise ReplyTooLong("over 1 MiB") if turn.is_too_long else AgentFailed("agent_error")
        clip = await self._wait_for_clip(turn.reply)
        return await fetch_reply(self._api, turn.reply, clip, self._position.checkpoint)

    def settle(self) -> None:
        if self._turn and self._turn.reply is None and not self._turn.is_blocked:
            # What the abandoned turn still sends must not be taken for the next one's.
            self._is_ready = False
        self._turn = None

    async def close(self) -> None:
        self._listener.stop()
        self._tools.stop()
        # `/end` would abandon an unfinished turn, which a later session can still finish.
        if not (self._position.session and self._may_save_position()):
            return
        self._position.is_at_rest = True
        try:
            async with asyncio.timeout(self._api.timing.closing):
                await self._position.save()
                await self._api.end(self._position.session)
        except Exception as error:
            log.info("session not ended", cause=describe(error))

    async def _run_turn(self, turn: Turn, question: Question) -> None:
        is_in_doubt = question.is_repeat or turn.may_be_running
        conflicts = expiries = 0
        while turn.reply is None:
            try:
                if conflicts:
                    await self._wait_for_pending_turn(conflicts)
                if turn.reply is None and (is_in_doubt or not self._is_warm()):
                    await self._handshake(turn, is_in_doubt)
                if turn.reply is None:
                    await self._get_reply(turn, question)
                return
            except Conflict:
                conflicts += 1
            except NotFound:
                self._listener.stop()
                if (expiries := expiries + 1) > _MOST_EXPIRIES:
                    raise
            is_in_doubt = True

    async def _recover_verdict(self, turn: Turn, reply: Message, question: Question) -> None:
        """The reply came on the stream alone, so it may be moderation's canned text."""
        if time.time() - reply.sent_at < self._api.timing.replay:
            with contextlib.suppress(NotFound, Conflict):
                session, again = self._position.session, Question(turn.id, question.text)
                async with asyncio.timeout(self._api.timing.request):
                    done = await self._api.send_input(session, str(reply.reply_to), again)
                turn.is_blocked = done.is_blocked
        turn.has_verdict = True

    def _is_warm(self) -> bool:
        return (
            self._is_ready
            and self._listener.is_running
            and (self._ack.labels_replies or self._listener.is_current)
            and not self._position.expects_refusal
        )

    async def _handshake(self, turn: Turn, is_in_doubt: bool) -> None:
        # A cursor that moved during the handshake would seem to be ahead of the server's.
        self._listener.stop()
        self._is_ready = False
        if not self._position.session:
            await self._position.load()
        self._ack = await self._api.open_session(self._chat)
        if not self._position.follow(self._ack):
            turn.lose_track()
        self._listener.start()
        self._tools.answer(self._ack.owed)
        if is_in_doubt or not self._ack.labels_replies:
            await self._listener.catch_up(
                self._ack, has_enough=lambda: self._ack.labels_replies and turn.reply is not None
            )
        self._position.expects_refusal = False
        # After a crash, the turn can be found again only in a session whose id was stored.
        await self._position.save()
        self._is_ready = True

    async def _get_reply(self, turn: Turn, question: Question) -> None:
        done = await self._post_with_pictures(turn, question)
        self._tools.answer(done.owed)
        turn.is_too_long |= done.is_oversized
        if done.message and not done.message.reply_to:
            # The stream's copy of it must not pass for an unprompted message.
            self._position.remember(done.message.id)
            turn.reply = done.message
        elif done.message and turn.is_named_by(done.message):
            turn.reply = done.message
        if done.is_blocked:
            turn.is_blocked = True
            self._position.expects_refusal = not (
                self._ack.labels_replies or turn.reply or done.is_duplicate
            )
        elif done.is_duplicate and turn.reply is None:
            await self._handshake(turn, is_in_doubt=True)
            if turn.reply is None and not turn.is_too_long:
                turn.start_over()
                await self._get_reply(turn, question)
        elif turn.reply and not (done.message or self._ack.labels_replies):
            # It came while the turn was running, so the real reply may be about to follow.
            await self._listener.wait_for(lambda: turn.is_ambiguous, self._api.timing.quiet)
        else:
            await self._listener.wait_for(lambda: turn.is_over)

    async def _post_with_pictures(self, turn: Turn, question: Question) -> Done:
        """Post the question, and without its pictures if the token or the server refuses them."""
        if not question.pictures:
            return await self._post(turn, question)
        if self._ack.may_have("files"):
            with contextlib.suppress(MissingScopes, Forbidden, Rejected):
                return await self._post(turn, question)
        return await self._post(turn, without_pictures(question))

    async def _post(self, turn: Turn, question: Question) -> Done:
        # A save that is under way must not land after the checkpoint of this turn's reply.
        async with self._position.saving:
            was_in_doubt, cursor = turn.may_be_running, self._position.cursor
        try:
            async with turn.posting():
                done = await self._api.send_input(self._position.session, turn.wire_id, question)
                turn.has_verdict = True
                return done
        except CompanionError as error:
            if not was_in_doubt and not may_have_taken_effect(error):
                self._retract(turn, cursor)
            if turn.reply is None:
                raise
        return Done()

    def _retract(self, turn: Turn, cursor: int) -> None:
        """The input was turned away, so a message that was taken for its reply is none."""
        turn.may_be_running = False
        if turn.reply and not turn.reply.reply_to:
            self._position.rewind(cursor, turn.reply.id)
            turn.reply, turn.is_ambiguous = None, False
            self._listener.start()

    async def _wait_for_pending_turn(self, conflicts: int) -> None:
        endings = self._router.endings
        pause = backoff(conflicts, first=self._api.timing.first_retry)
        await self._listener.wait_for(lambda: self._router.endings != endings, pause)

    async def _wait_for_clip(self, reply: Message) -> str | None:
        if not (self._chat.wants_speech and self._ack.speaks and reply.text.strip()):
            return None
        clips, seconds = self._router.clips, self._api.timing.speech
        # The text has arrived, so a stream that has ended loses only the audio.
        with contextlib.suppress(CompanionError):
            await self._listener.wait_for(lambda: reply.id in clips.links, seconds)
        return clips.links.get(reply.id)

    async def _route(self, frame: Frame) -> None:
        await self._router.route(frame, self._ack, self._turn)

    def _may_save_position(self) -> bool:
        return self._turn is None or not self._turn.holds_checkpoint


def _declared(chat: ChatInfo) -> object:
    """What only a handshake can tell the server."""
    return chat.visitor_name, chat.wants_speech, chat.tools


@contextlib.asynccontextmanager
async def open_session(api: Api, host: Host, chat: ChatInfo) -> AsyncIterator[Session]:
    """A shutdown skips the closing: the next run resumes the session from its checkpoint."""
    async with asyncio.TaskGroup() as tasks:
        session = Session(api, host, chat, Background(tasks))
        yield session
        await session.close()
