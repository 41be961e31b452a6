"""N.E.K.O behind the `Companion` protocol."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import structlog

from bridge.companions.errors import CompanionError
from bridge.companions.live import LiveSession
from bridge.companions.neko.api import Api
from bridge.companions.neko.attempt import Attempt
from bridge.companions.neko.characters import Characters, stem_for
from bridge.companions.neko.places import Places
from bridge.companions.neko.session import CharacterSession
from bridge.companions.neko.timing import Timing
from bridge.companions.pool import Pool
from bridge.companions.protocol import Abilities, ChatInfo, Grant, Portrait, Question, Reply
from bridge.config.models import NekoBackend
from bridge.core.ids import RoomKey, TurnId, UserId
from bridge.core.media import PictureLimits

log = structlog.get_logger()


class NekoCompanion:
    """It needs no `Host`: the server has no tools for a client and nothing to resume."""

    abilities = Abilities(
        max_question_length=8_000, takes_token=False, can_speak=True, pictures=PictureLimits()
    )

    def __init__(
        self, config: NekoBackend, *, max_sessions: int, idle_seconds: float, timing: Timing
    ) -> None:
        self._timing = timing
        self._api = Api(config, self._timing)
        self._characters = Characters(self._api, config, self._timing)
        self._places = Places(self._timing.queue)
        self._sessions: dict[str, CharacterSession] = {}
        self._tasks = asyncio.TaskGroup()
        self._pool = Pool(
            self._open_session,
            size=max_sessions,
            idle_seconds=idle_seconds,
            turn_seconds=self._timing.queue + self._timing.turn,
        )

    async def run(self) -> None:
        async with self._tasks:
            self._tasks.create_task(self._sweep_regularly())
            await self._pool.run()

    async def check(self, owner: UserId, token: str) -> Grant:
        await self._api.require_dedicated()
        await self._characters.nickname()
        return Grant(can_pair=False)

    async def portrait(self, token: str) -> Portrait:
        return Portrait(name=await self._characters.nickname())

    async def ask(self, chat: ChatInfo, question: Question) -> Reply:
        return await self._pool.ask(chat, question)

    def settle(self, conversation: RoomKey, turn: TurnId) -> None:
        self._pool.settle(conversation, turn)

    async def say(self, chat: ChatInfo, request: str) -> Reply:
        attempt = Attempt(Question(TurnId("call"), request), wants_speech=True)
        async with self._pool.hold(chat) as room:
            assert isinstance(room, _RoomSession)
            await room.character.ask(chat, attempt)
        return attempt.reply()

    @contextlib.asynccontextmanager
    async def audio_mode(self, chat: ChatInfo) -> AsyncIterator[LiveSession | None]:
        async with self._pool.hold(chat) as room:
            assert isinstance(room, _RoomSession)
            async with room.character.audio_mode(chat) as audio:
                yield audio

    async def forget(self, owner: UserId, visitor: UserId | None) -> bool:
        self.dismiss(owner, visitor)  # A turn that waits for a place would bring the words back.
        stem = stem_for(owner, visitor)
        async with contextlib.AsyncExitStack() as stack:
            for name, session in sorted(self._sessions.items()):
                if name.startswith(stem):
                    await stack.enter_async_context(session.suspended())
            await self._characters.erase(stem)
        return True

    def dismiss(self, owner: UserId, visitor: UserId | None = None) -> None:
        self._pool.dismiss(owner, visitor)

    async def _sweep_regularly(self) -> None:
        """A summary that the server's model was writing lands long after an erasure's check."""
        while True:
            await asyncio.sleep(self._timing.sweep)
            try:
                await self._characters.sweep()
            except CompanionError as error:
                log.warning("erased characters not swept", cause=str(error))
            try:
                await self._characters.expire(self._sessions)
            except CompanionError as error:
                log.warning("idle characters not swept", cause=str(error))

    @contextlib.asynccontextmanager
    async def _open_session(self, chat: ChatInfo) -> AsyncIterator["_RoomSession"]:
        name = stem_for(chat.owner, chat.visitor)
        if name not in self._sessions:
            self._sessions[name] = CharacterSession(
                self._api, self._characters, self._places, self._timing, self._tasks
            )
        session = self._sessions[name]
        session.rooms += 1
        try:
            yield _RoomSession(session)
        finally:
            await self._leave(name, session)

    async def _leave(self, name: str, session: CharacterSession) -> None:
        # Still counted while the socket closes, so that a newcomer waits on this same session.
        try:
            if session.rooms == 1:
                await session.close()
        finally:
            session.rooms -= 1
            if not session.rooms:
                session.abort()
                del self._sessions[name]


class _RoomSession:
    """One room's share of a session. A reply is kept until it settles: a repeat is billed."""

    def __init__(self, session: CharacterSession) -> None:
        self.character = session
        self._attempt: Attempt | None = None

    @property
    def may_be_billed(self) -> bool:
        return self._attempt is not None and self._attempt.may_be_billed

    async def ask(self, chat: ChatInfo, question: Question) -> Reply:
        attempt = self._attempt
        if not (attempt and attempt.turn == question.turn and attempt.is_answered):
            attempt = self._attempt = Attempt(question, wants_speech=chat.wants_speech)
            await self.character.ask(chat, attempt)
        return attempt.reply()

    def settle(self) -> None:
        self._attempt = None
