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
from collections.abc import AsyncIterator, Sequence

import structlog

from bridge.companions.errors import (
    AgentFailed,
    CompanionError,
    MissingScopes,
    Moderated,
    Rejected,
    ReplyTooLong,
)
from bridge.companions.pouchy import calls
from bridge.companions.pouchy.api import Api
from bridge.companions.pouchy.background import Background
from bridge.companions.pouchy.briefings import briefing_text, with_reminder
from bridge.companions.pouchy.failures import Conflict, NotFound, describe
from bridge.companions.pouchy.listener import Listener
from bridge.companions.pouchy.media import fetch_reply
from bridge.companions.pouchy.position import StreamPosition
from bridge.companions.pouchy.posting import Poster
from bridge.companions.pouchy.router import EventRouter
from bridge.companions.pouchy.tools import ToolRunner
from bridge.companions.pouchy.turn import Turn
from bridge.companions.pouchy.wire import Ack, Frame, Message
from bridge.companions.protocol import CallAccess, ChatInfo, Host, Question, Reply, Utterance
from bridge.core.backoff import backoff
from bridge.core.spending import TokenCount
from bridge.core.wire import text_at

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
        self._declared: object = None
        self._declaring = asyncio.Lock()
        self.calls = calls.Calls()
        self.has_stray_turn = False
        """A turn of an earlier run is paused on the server, and has not been asked again."""
        self._position = StreamPosition(host, chat, may_save=self._may_save_position)
        report_refusal = functools.partial(host.report_refusal, chat)
        self._listener = Listener(api, self._position, background, self._route, report_refusal)
        self._tools = ToolRunner(api, host, chat, self._position, background, self._listener.wake)
        self._router = EventRouter(host, chat, self._position, self._tools)
        self._poster = Poster(api, self._position, self._listener)

    @property
    def may_be_billed(self) -> bool:
        """A repeat under the same id is free, but only in the session that knows the id."""
        return self._turn is not None and self._turn.is_asked_anew and self._turn.may_be_running

    async def ask(self, chat: ChatInfo, question: Question) -> Reply:
        self._chat = self._tools.chat = chat
        self.has_stray_turn = False
        if self._turn is None or self._turn.id != question.turn:
            self.settle()
            self._turn = Turn(question, self._api.timing.grace)
        turn, question = self._turn, with_reminder(question)
        turn.is_asked_anew, turn.briefing = False, briefing_text(chat, question)
        try:
            if turn.reply is None and not (turn.is_blocked or turn.is_silenced):
                await self._run_turn(turn, question)
        except CompanionError:
            if not turn.is_silenced:
                raise
        if turn.reply and turn.reply.reply_to and not (turn.has_verdict or turn.is_silenced):
            await self._recover_verdict(turn, turn.reply, question)
        # Not sooner: an attempt that is repeated for free would report the same tokens again.
        question.meter.counts.append(await self._tokens_of(turn))
        if turn.is_silenced:
            return Reply("")
        if turn.is_blocked:
            # No reply will carry this checkpoint, and a restart must not meet the canned text.
            await self._position.save()
            raise Moderated("blocked")
        if turn.is_ambiguous:
            raise Rejected("the reply cannot be told from an unprompted message")
        if turn.reply is None and turn.has_ignored_owner:
            raise AgentFailed("the companion did not fetch the owner's word")
        if turn.reply is None:
            raise ReplyTooLong("over 1 MiB") if turn.is_too_long else AgentFailed("agent_error")
        clip = await self._wait_for_clip(turn.reply)
        return await fetch_reply(self._api, turn.reply, clip, self._position.checkpoint)

    async def start_call(self, language: str, transcript: Sequence[Utterance]) -> CallAccess | None:
        """It leaves the stream and the checkpoint to the text turns."""
        ack = await self._declare()
        self.has_stray_turn = bool(ack.owed) and self._turn is None
        if not ack.may_have(calls.SCOPE):
            return None
        # This comes first, since a request that fails may still have begun a metered call.
        earlier = self.calls
        self.calls = calls.Calls(ack.session, "", [*earlier.transcripts, transcript])
        try:
            body = await self._api.start_call(ack.session, language)
        except (MissingScopes, NotFound):  # An old server lists no scopes, and may lack the route.
            self.calls = earlier
            return None
        self.calls.generation = text_at(body, "callGen")
        return calls.parse_access(body)

    def settle(self) -> None:
        if self._turn and self._turn.reply is None and not self._turn.is_blocked:
            # What the abandoned turn still sends must not be taken for the next one's.
            self._is_ready = False
        self._turn = None

    async def close(self, seconds: float) -> None:
        self._listener.stop()
        self._tools.stop()
        # `/end` would abandon an unfinished turn, which a later session can still finish.
        session = self.calls.session or self._position.session
        if self.has_stray_turn or not (session and self._may_save_position()):
            return
        self._position.is_at_rest = True
        try:
            async with asyncio.timeout(seconds):
                if self._position.session:
                    await self._position.save()
                await self._api.end(session, self.calls.ending())
        except Exception as error:
            log.info("session not ended", cause=describe(error))

    async def _run_turn(self, turn: Turn, question: Question) -> None:
        is_in_doubt = question.is_repeat or turn.may_be_running
        conflicts = expiries = 0
        while turn.reply is None and not turn.is_silenced:
            try:
                if conflicts:
                    await self._wait_for_pending_turn(conflicts)
                    await question.confirm()
                if not is_in_doubt and self._is_warm() and self._declared != _declared(self._chat):
                    await self._declare_again()
                if turn.reply is None and (is_in_doubt or not self._is_warm()):
                    await self._handshake(turn, question, is_in_doubt)
                if turn.reply is None and not turn.is_silenced:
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
                turn.is_blocked, turn.tokens = done.is_blocked, done.tokens or turn.tokens
        turn.has_verdict = True

    def _is_warm(self) -> bool:
        return (
            self._is_ready
            and self._listener.is_running
            and (self._ack.labels_replies or self._listener.is_current)
            and not self._position.drops_next_message
        )

    async def _declare(self) -> Ack:
        """One at a time, or a call's handshake could take away the tools of a turn."""
        async with self._declaring:
            chat, self._declared = self._chat, None
            ack = await self._api.open_session(chat)
            self._declared = _declared(chat)
            return ack

    async def _declare_again(self) -> None:
        """The tools change from turn to turn. That costs one request, and the stream stays open."""
        cursor, self._is_ready = self._position.cursor, False
        ack = await self._declare()
        if ack.session == self._position.session and cursor <= ack.resume_cursor and not ack.owed:
            self._ack, self._is_ready = ack, True

    async def _handshake(self, turn: Turn, question: Question, is_in_doubt: bool) -> None:
        # A cursor that moved during the handshake would seem to be ahead of the server's.
        self._listener.stop()
        self._is_ready = False
        if not self._position.session:
            await self._position.load()
        self._ack = await self._declare()
        if not self._position.follow(self._ack):
            turn.lose_track()
        self._poster.choose_channel(turn, question, self._ack)  # The backlog may hold a reply.
        self._listener.start()
        self._tools.answer(self._ack.owed, turn)
        if is_in_doubt or not self._ack.labels_replies:
            await self._listener.catch_up(
                self._ack, has_enough=lambda: self._ack.labels_replies and turn.reply is not None
            )
        self._position.drops_next_message = False
        # After a crash, the turn can be found again only in a session whose id was stored.
        await self._position.save()
        self._is_ready = True

    async def _get_reply(self, turn: Turn, question: Question) -> None:
        wire_id = turn.wire_id
        done = await self._poster.post(turn, question, self._ack)
        self._tools.answer(done.owed, turn)
        turn.is_too_long |= done.is_oversized
        turn.tokens = done.tokens or turn.tokens
        if done.message and not done.is_duplicate:  # It was never paused, so it called nothing.
            turn.calls.clear()
        if done.message and not done.message.reply_to:
            turn.reply = None
            turn.hear(done.message)
            # The stream's copy of it must not pass for an unprompted message.
            self._position.remember(done.message.id)
        elif done.message and turn.is_named_by(done.message):
            turn.hear(done.message)
        if done.is_blocked:
            turn.is_blocked = True
            self._position.drops_next_message = not (
                self._ack.labels_replies or turn.reply or done.is_duplicate
            )
        elif done.is_duplicate and turn.reply is None:
            await self._handshake(turn, question, is_in_doubt=True)
            if turn.reply is None and not turn.is_too_long:
                if turn.wire_id == wire_id:
                    turn.start_over()
                await self._get_reply(turn, question)
        elif turn.reply and not (done.message or self._ack.labels_replies):
            # It came while the turn was running, so the real reply may be about to follow.
            await self._listener.wait_for(lambda: turn.is_ambiguous, self._api.timing.quiet)
        else:
            # A silent turn may end with no message at all, but its last result returns only then.
            await self._listener.wait_for(
                lambda: self._tools.is_idle if turn.is_silenced else turn.is_over
            )

    async def _wait_for_pending_turn(self, conflicts: int) -> None:
        endings = self._router.endings
        pause = backoff(conflicts, first=self._api.timing.first_retry)
        await self._listener.wait_for(lambda: self._router.endings != endings, pause)

    async def _tokens_of(self, turn: Turn) -> TokenCount | None:
        """A turn that was paused for a tool has no done frame at its end, but only the stream."""
        if turn.reply and turn.reply.reply_to and turn.calls and not turn.tokens:
            with contextlib.suppress(CompanionError):
                await self._listener.wait_for(lambda: bool(turn.tokens), self._api.timing.usage)
        tokens = turn.tokens
        if turn.has_failed:  # Its next attempt has a bill of its own.
            turn.tokens = None
        return tokens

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
    """A shutdown skips the closing: the next run resumes the session from its checkpoint.

    A call cannot be resumed, so its transcript is sent even then.
    """
    async with asyncio.TaskGroup() as tasks:
        session = Session(api, host, chat, Background(tasks))
        try:
            yield session
        except asyncio.CancelledError:
            if session.calls.session:
                await session.close(api.timing.shutdown)
            raise
        await session.close(api.timing.closing)
