"""A bounded pool of sessions, one for each conversation that was lately active.

              ask              settle            idle too long, or room is needed
    (none) ────────► busy ◄──────────────► idle ─────────────────────────────────► closing
                       │        ask                                                   ▲
                       └──────── dismissed, refused, or the token changed ────────────┘

A call keeps its session busy, beside any turns. A conversation's next session opens only once its
last has closed, so that the two never share a checkpoint.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Protocol

import structlog

from bridge import open_files
from bridge.companions.errors import CompanionError, Refused, Unavailable
from bridge.companions.protocol import ChatInfo, Question, Reply
from bridge.core.ids import RoomKey, TurnId, UserId

log = structlog.get_logger()

_COUNT_FILES_SECONDS = 2
_MOST_CLOSED_AT_ONCE = 50
"""Closing a session takes a request, and so one more file for a while."""
_WARNING_SECONDS = 3600


class Session(Protocol):
    @property
    def may_be_billed(self) -> bool:
        """Whether the attempt under way counts as billed, whichever error ends it."""

    async def ask(self, chat: ChatInfo, question: Question) -> Reply: ...

    def settle(self) -> None:
        """The turn last asked is over."""


OpenSession = Callable[[ChatInfo], AbstractAsyncContextManager[Session]]
"""The pool leaves the context normally to close a session, and by cancellation to shut down."""


@dataclass(eq=False, slots=True)
class _Slot:
    chat: ChatInfo
    session: Session | None = None
    unsettled: TurnId | None = None
    calls: int = 0
    closes_when_idle: bool = False
    attempt: asyncio.Timeout | None = None
    opened: asyncio.Event = field(default_factory=asyncio.Event)
    retired: asyncio.Event = field(default_factory=asyncio.Event)
    closed: asyncio.Event = field(default_factory=asyncio.Event)


class Pool:
    def __init__(
        self, open_session: OpenSession, *, size: int, idle_seconds: float, turn_seconds: float
    ) -> None:
        self._open_session = open_session
        self._size = size
        self._idle_seconds = idle_seconds
        self._turn_seconds = turn_seconds
        self._slots: dict[RoomKey, _Slot] = {}
        self._closing: dict[RoomKey, _Slot] = {}
        self._idle: dict[_Slot, asyncio.TimerHandle] = {}
        """The longest idle comes first."""
        self._warned_at = -math.inf
        self._started = asyncio.Event()
        self._tasks: asyncio.TaskGroup | None = None

    async def run(self) -> None:
        async with asyncio.TaskGroup() as self._tasks:
            self._started.set()
            try:
                await self._give_back_files()
            finally:
                self._tasks = None
                for slot in list(self._slots.values()):
                    self._retire(slot)

    async def ask(self, chat: ChatInfo, question: Question) -> Reply:
        await self._started.wait()
        slot = self._claim(chat)
        slot.unsettled = question.turn
        try:
            return await self._attempt(slot, chat, question)
        except Refused:
            # The turn may stay unsettled for days, and must not keep a place all that time.
            self._retire(slot)
            raise
        except CompanionError as error:
            error.may_be_billed |= slot.session is not None and slot.session.may_be_billed
            raise

    def settle(self, conversation: RoomKey, turn: TurnId) -> None:
        slot = self._slots.get(conversation)
        if slot is None or slot.unsettled != turn:
            return
        slot.unsettled = None
        if slot.session:
            slot.session.settle()
        self._rest(slot)

    @asynccontextmanager
    async def hold(self, chat: ChatInfo) -> AsyncIterator[Session]:
        """The conversation's session, for a call. It waits for its last one to close."""
        await self._started.wait()
        slot = self._claim(chat)
        slot.calls += 1
        try:
            await slot.opened.wait()
            assert slot.session
            yield slot.session
        finally:
            slot.calls -= 1
            self._rest(slot)

    def close_when_idle(self, conversation: RoomKey) -> None:
        """Of a session that is being held."""
        if slot := self._slots.get(conversation):
            slot.closes_when_idle = True

    def dismiss(self, owner: UserId, visitor: UserId | None = None) -> None:
        for slot in list(self._slots.values()):
            if slot.chat.owner == owner and visitor in (None, slot.chat.visitor):
                self._retire(slot)

    async def _give_back_files(self) -> None:
        """Linked accounts and other backends need open files too, so idle sessions give way."""
        while True:
            await asyncio.sleep(_COUNT_FILES_SECONDS)
            if self._idle and (excess := open_files.excess()):
                self._warn_of_files()
                for slot in list(islice(self._idle, min(excess, _MOST_CLOSED_AT_ONCE))):
                    self._retire(slot)

    def _warn_of_files(self) -> None:
        if time.monotonic() > self._warned_at + _WARNING_SECONDS:
            self._warned_at = time.monotonic()
            mend = "Raise the hard limit: `nofile` in Compose, `LimitNOFILE` in systemd."
            log.warning("short of open files", limit=open_files.limit(), mend=mend)

    async def _attempt(self, slot: _Slot, chat: ChatInfo, question: Question) -> Reply:
        try:
            async with asyncio.timeout(self._turn_seconds) as slot.attempt:
                await slot.opened.wait()
                assert slot.session
                return await slot.session.ask(chat, question)
        except TimeoutError:
            cause = "the session was closed" if slot.retired.is_set() else "no reply in time"
            raise Unavailable(cause) from None
        except CompanionError:
            raise
        except Exception as error:
            # Only its type: a database's message can quote the values of a query.
            raise Unavailable(type(error).__name__) from None
        finally:
            slot.attempt = None

    def _claim(self, chat: ChatInfo) -> _Slot:
        if self._tasks is None:
            raise Unavailable("shutting down")
        if slot := self._slots.get(chat.conversation):
            if slot.chat.token == chat.token:
                self._stop_idling(slot)
                return slot
            self._retire(slot)
        if is_short_of_files := len(self._slots) >= open_files.most_sessions():
            self._warn_of_files()
        if is_short_of_files or len(self._slots) >= self._size:
            if not self._idle:
                raise Unavailable("every session is busy")
            self._retire(next(iter(self._idle)))
        slot = self._slots[chat.conversation] = _Slot(chat)
        self._tasks.create_task(self._keep(slot, self._closing.get(chat.conversation)))
        return slot

    async def _keep(self, slot: _Slot, predecessor: _Slot | None) -> None:
        conversation = slot.chat.conversation
        # A task inherits the log context of the turn that started it, and long outlives that turn.
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(conversation=conversation)
        try:
            if predecessor:
                await predecessor.closed.wait()
            async with self._open_session(slot.chat) as slot.session:
                slot.opened.set()
                await slot.retired.wait()
        except Exception as error:
            log.warning("session failed", cause=type(error).__name__)
        finally:
            self._retire(slot)
            slot.closed.set()
            if self._closing.get(conversation) is slot:
                del self._closing[conversation]

    def _rest(self, slot: _Slot) -> None:
        if slot.unsettled or slot.calls or slot.retired.is_set():
            return
        if slot.closes_when_idle:
            self._retire(slot)
        else:
            loop = asyncio.get_running_loop()
            self._idle[slot] = loop.call_later(self._idle_seconds, self._retire, slot)

    def _retire(self, slot: _Slot) -> None:
        if slot.retired.is_set():
            return
        slot.retired.set()
        self._stop_idling(slot)
        self._closing[slot.chat.conversation] = self._slots.pop(slot.chat.conversation)
        if slot.attempt and not slot.attempt.expired():
            slot.attempt.reschedule(0)

    def _stop_idling(self, slot: _Slot) -> None:
        if timer := self._idle.pop(slot, None):
            timer.cancel()
