"""One call, from its ring to its report.

    ring ─► the owner's wait ─► may we? ─► a voice ─► may we still? ─► pick up ─► talk ─► hang up
                                   └─ no: it rings on, and is reported as missed ─────────┘

The rules are asked again twice a second, so whatever stops a reply also ends a call.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

import structlog

from bridge.calls import is_installed
from bridge.calls.minutes import Minutes
from bridge.calls.protocol import Audio, CallEnded, Line, Ring, Voice
from bridge.calls.reports import finish_call
from bridge.calls.talk import Talk
from bridge.companions.errors import CompanionError
from bridge.companions.protocol import Companion
from bridge.config import Config
from bridge.core.calls import CallRecord, Ending
from bridge.core.conversations import Conversation
from bridge.core.decide import Hold, Proceed
from bridge.core.lanes import ConversationLane
from bridge.core.reasons import Reason
from bridge.core.turns import Cause
from bridge.matrix.errors import MatrixError
from bridge.relay.accounts.admission import keys_of
from bridge.relay.accounts.freshness import Freshness
from bridge.relay.accounts.running import Accounts
from bridge.relay.knowledge import Knowledge
from bridge.relay.turns.plan import Planner, chat_info
from bridge.relay.turns.speaking import Speakers
from bridge.store import Database, StoreUnavailable
from bridge.tasks import stop
from bridge.texts import Phrase

log = structlog.get_logger()

Result = TypeVar("Result")

SILENCE_SECONDS = 30.0
CHECK_SECONDS = 0.5
_FAREWELL_SECONDS = 6.0
_UNCHECKED_SECONDS = 6.0
"""How long a call goes on while the rules cannot say whether it may."""
_TO_SPARE_SECONDS = 3.0
"""A caller's client gives up on an answer that comes later in the ring than this."""
_TURN_SECONDS = 15.0
"""How long the report waits for a turn in flight, whose words belong in the transcript."""
_GONE = (Ending.CALLER_LEFT, Ending.LINE_FAILED)


class _Forbidden(CallEnded):
    def __init__(self, reason: Reason) -> None:
        super().__init__(Ending.OWNER_CAME if reason is Reason.OWNER_WROTE else Ending.RULES)
        self.reason = reason


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What all of a process's calls share."""

    config: Config
    database: Database
    accounts: Accounts
    freshness: Freshness
    planner: Planner
    companions: Mapping[str, Companion]
    knowledge: Knowledge
    speakers: Speakers
    open_voice: Callable[[Talk], AbstractAsyncContextManager[Voice]]
    taken: set["Call"] = field(default_factory=set)
    """Those that count against `calls.max`."""


class Call:
    def __init__(self, around: Surroundings, ring: Ring, line: Line) -> None:
        self.line, self.ring = line, ring
        self.record = CallRecord(ring.room.key, ring.signal.id, ring.signal.sent_at)
        self._around = around
        self._talk: Talk | None = None
        self._minutes: Minutes | None = None

    async def run(self) -> None:
        """If it is cancelled, its record stays open, and the call lane reports it."""
        database = self._around.database
        async with database.transaction() as tx:
            await tx.locks.rooms(self.record.room)
            if not await tx.calls.add(self.record):
                return
        ended = await self._until_over(self._answer())
        if self._minutes:
            await self._minutes.count()
        if not self.record.answered_at and ended.ending not in (
            Ending.OWNER_CAME,
            Ending.CALLER_LEFT,
        ):
            rang_out = await self._until_over(self._ring_out())
            ended = rang_out if rang_out.ending is Ending.OWNER_CAME else ended
        log.info("call ended", ending=ended.ending, cause=str(ended))
        await self._let_turn_end()
        reason = ended.reason if isinstance(ended, _Forbidden) else None
        async with database.transaction() as tx:
            await finish_call(tx, self.record, ended.ending, reason, str(ended))
            room = await tx.rooms.get(self.record.room)
            if room and room.visitor and self._talk and ended.ending is not Ending.NO_VOICE:
                await tx.turns.count_call(room, self.record.answered_at or tx.now, tx.now)

    async def _until_over(self, work: Awaitable[None]) -> CallEnded:
        try:
            await work
        except CallEnded as ended:
            return ended
        except CompanionError as error:
            return CallEnded(Ending.VOICE_FAILED, str(error))
        except MatrixError as error:
            return CallEnded(Ending.LINE_FAILED, str(error))
        except Exception:  # Whatever goes wrong in one call ends that call alone.
            log.exception("call failed")
            return CallEnded(Ending.LINE_FAILED, "an internal error")
        return CallEnded(Ending.CALLER_LEFT)

    async def _answer(self) -> None:
        around = self._around
        await self._watching(self._wait_for_owner())
        conversation = await self._watching(self._permission(with_notes=True))
        if not is_installed():
            raise CallEnded(Ending.NO_VOICE)
        is_in_one = any(each.record.room == self.record.room for each in around.taken)
        if is_in_one or len(around.taken) >= around.config.calls.max:
            raise CallEnded(Ending.BUSY)
        async with AsyncExitStack() as stack:
            around.taken.add(self)
            stack.callback(around.taken.discard, self)
            stack.enter_context(around.accounts.using(self.ring.account.user))
            self._talk = self._talk_for(conversation)
            # The voice comes first, since a call that has been picked up cannot be handed back.
            opening = stack.enter_async_context(around.open_voice(self._talk))
            voice = await self._watching(opening, self._keep_checking())
            await self._watching(self._permission())
            if self._seconds_left() < _TO_SPARE_SECONDS:
                raise CallEnded(Ending.CALLER_LEFT)
            picking_up = stack.enter_async_context(self.line.answered())
            audio = await _unless_stopped(picking_up, self._keep_checking())
            await self._record_answer()
            spender, now = self._talk.spender, around.database.clock()
            self._minutes = Minutes(around.config, around.database, spender, now)
            await self._converse(voice, audio, self._talk)

    async def _converse(self, voice: Voice, audio: Audio, talk: Talk) -> None:
        try:
            await self._watching(voice.talk(audio), self._supervise(audio))
            raise CallEnded(Ending.VOICE_FAILED, "it hung up")
        except CallEnded as ended:
            audio.hush()
            if ended.ending not in _GONE:
                farewell = Phrase("call.farewell", owner=talk.chat.owner_name).plain(talk.language)
                with suppress(TimeoutError, CallEnded, CompanionError):
                    async with asyncio.timeout(_FAREWELL_SECONDS):
                        await voice.take_leave(audio, farewell)
            raise

    async def _watching(self, work: Awaitable[Result], *beside: Awaitable[None]) -> Result:
        """Its result, unless the line or one of the others ends the call first."""

        async def line_ends() -> None:
            raise await self.line.ended()

        return await _unless_stopped(work, line_ends(), *beside)

    async def _keep_checking(self) -> None:
        """Opening a voice or a line can take many seconds, in which the owner may say no."""
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            with suppress(StoreUnavailable):
                await self._check()

    async def _wait_for_owner(self) -> None:
        while True:
            conversation = await self._permission(needs_fresh_facts=False)
            wait, now = conversation.rules.calls_wait, self._around.database.clock()
            left = (self.record.rang_at + wait - now).total_seconds() if wait else 0
            if left <= 0:
                return
            await asyncio.sleep(min(left, CHECK_SECONDS))

    async def _permission(
        self, *, needs_fresh_facts: bool = True, with_notes: bool = False
    ) -> Conversation:
        """A command that is under way may be an `!off`, so it is waited for."""
        while self._seconds_left() >= _TO_SPARE_SECONDS:
            if needs_fresh_facts:
                await self._around.freshness.refresh(self.ring.account)
            if conversation := await self._check(with_notes=with_notes):
                return conversation
            await asyncio.sleep(CHECK_SECONDS)
        raise CallEnded(Ending.CALLER_LEFT)

    async def _check(self, *, with_notes: bool = False) -> Conversation | None:
        """Raises unless the rules allow the call. None while they cannot say."""
        around, account, room = self._around, self.ring.account, self.ring.room
        roster = await account.rosters.get(room.id)
        async with around.database.transaction() as tx:
            stored = await tx.conversations.get(room.key)
            if stored is None or around.accounts.get(account.user) is not account:
                raise _Forbidden(Reason.UNLINKED)
            conversation, decision = await around.planner.for_call(
                tx, stored, roster, self.record.rang_at
            )
            if with_notes:
                notes = await tx.notes.heard_by(conversation.visitor, conversation.owner)
                conversation = replace(conversation, notes=notes)
            has_lost_a_note = self._talk and await self._talk.has_lost_a_note(tx)
        if isinstance(decision, Hold) and decision.reason is Reason.COMMAND_PENDING:
            return None
        if not isinstance(decision, Proceed):
            raise _Forbidden(decision.reason)
        if has_lost_a_note:
            raise _Forbidden(Reason.OVERTAKEN)
        is_heard = around.accounts.hears_commands and account.is_caught_up
        is_current = is_heard and not account.has_gap(room.id)
        return conversation if is_current else None

    async def _supervise(self, audio: Audio) -> None:
        began = known_at = time.monotonic()
        longest = self._around.config.calls.max_duration.total_seconds()
        while True:
            with suppress(StoreUnavailable):
                if self._minutes:
                    await self._minutes.count_if_due()
                known_at = time.monotonic() if await self._check() else known_at
            if time.monotonic() - known_at > _UNCHECKED_SECONDS:
                raise CallEnded(Ending.BRIDGE_STOPPED)  # The owner's word might not reach us.
            if time.monotonic() - began > longest:
                raise CallEnded(Ending.TOO_LONG)
            if audio.silent_seconds > SILENCE_SECONDS:
                raise CallEnded(Ending.SILENCE)
            await asyncio.sleep(CHECK_SECONDS)

    async def _ring_out(self) -> None:
        """The owner may still pick up, so it is not missed until it stops ringing."""
        await self._watching(asyncio.sleep(self._seconds_left()))

    def _seconds_left(self) -> float:
        return (self.line.rings_until - self._around.database.clock()).total_seconds()

    def _talk_for(self, conversation: Conversation) -> Talk:
        around, owner = self._around, conversation.owner
        assert owner, "the rules allow no call without an owner"
        chat = replace(chat_info(conversation, owner), tools=(), wants_speech=True)
        language = conversation.language or around.database.language
        return Talk(
            around.config,
            around.database,
            around.knowledge,
            around.speakers,
            around.companions[owner.backend],
            conversation,
            chat,
            keys_of(around.config).with_own(*owner.secrets),
            language,
            Phrase("call.greeting", owner=chat.owner_name).plain(language),
            self.record.rang_at,
        )

    async def _record_answer(self) -> None:
        async with self._around.database.transaction() as tx:
            await tx.locks.rooms(self.record.room)
            self.record = replace(self.record, answered_at=tx.now)
            await tx.calls.record_answer(self.record)

    async def _let_turn_end(self) -> None:
        database, deadline = self._around.database, time.monotonic() + _TURN_SECONDS
        database.wake(ConversationLane(self.record.room))
        while self.record.answered_at and time.monotonic() < deadline:
            async with database.transaction() as tx:
                turn = await tx.turns.open_in(self.record.room)
            if turn is None or turn.cause is not Cause.SPEECH:
                return
            await asyncio.sleep(CHECK_SECONDS / 5)


async def _unless_stopped(work: Awaitable[Result], *stoppers: Awaitable[None]) -> Result:
    """Its result, unless one of the others raises first."""
    main = asyncio.ensure_future(work)
    others = [asyncio.ensure_future(each) for each in stoppers]
    try:
        done, _ = await asyncio.wait([main, *others], return_when=asyncio.FIRST_COMPLETED)
        for task in (each for each in others if each in done):
            task.result()
        return main.result()
    finally:
        await stop(main, *others)
