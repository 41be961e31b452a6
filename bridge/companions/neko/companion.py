"""N.E.K.O behind the `Companion` protocol."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import structlog

from bridge.companions.errors import CompanionError, Rejected
from bridge.companions.neko.api import Api
from bridge.companions.neko.attempt import Attempt
from bridge.companions.neko.cast import Cast, stem_for
from bridge.companions.neko.line import Line
from bridge.companions.neko.timing import Timing
from bridge.companions.pool import Pool
from bridge.companions.protocol import Abilities, Grant, Host, Portrait, Question, Reply, Seat
from bridge.config.models import NekoBackend
from bridge.core.ids import RoomKey, TurnId, UserId
from bridge.core.media import PictureLimits

log = structlog.get_logger()


class NekoCompanion:
    """It makes no use of its host: the server has no tools for a client and nothing to resume."""

    abilities = Abilities(max_question_length=8_000, can_speak=True, pictures=PictureLimits())

    def __init__(
        self,
        config: NekoBackend,
        host: Host,
        *,
        max_sessions: int,
        idle_seconds: float,
        timing: Timing | None = None,
    ) -> None:
        self._timing = timing or Timing()
        self._api = Api(config, self._timing)
        self._cast = Cast(self._api, config, self._timing)
        self._lines: dict[str, Line] = {}
        self._tasks = asyncio.TaskGroup()
        self._pool = Pool(
            self._open_session,
            size=max_sessions,
            idle_seconds=idle_seconds,
            turn_seconds=self._timing.turn,
        )

    async def run(self) -> None:
        async with self._tasks:
            self._tasks.create_task(self._sweep_regularly())
            await self._pool.run()

    async def check(self, owner: UserId, token: str) -> Grant:
        await self._api.require_dedicated()
        await self._cast.nickname()
        return Grant(can_pair=False)

    async def portrait(self, token: str) -> Portrait:
        return Portrait(name=await self._cast.nickname())

    async def ask(self, seat: Seat, question: Question) -> Reply:
        return await self._pool.ask(seat, question)

    def settle(self, conversation: RoomKey, turn: TurnId) -> None:
        self._pool.settle(conversation, turn)

    async def pair(self, seat: Seat, visitor_token: str) -> None:
        raise Rejected("N.E.K.O cannot pair")

    async def forget(self, owner: UserId, visitor: UserId | None) -> bool:
        stem = stem_for(owner, visitor)
        async with contextlib.AsyncExitStack() as silence:
            for name, line in sorted(self._lines.items()):
                if name.startswith(stem):
                    await silence.enter_async_context(line.cut())
            await self._cast.erase(stem)
        return True

    def dismiss(self, owner: UserId, visitor: UserId | None = None) -> None:
        self._pool.dismiss(owner, visitor)

    async def _sweep_regularly(self) -> None:
        """A summary that the server's model was writing lands long after an erasure's check."""
        while True:
            await asyncio.sleep(self._timing.sweep)
            try:
                await self._cast.sweep()
            except CompanionError as error:
                log.warning("erased characters not swept", cause=str(error))

    @contextlib.asynccontextmanager
    async def _open_session(self, seat: Seat) -> AsyncIterator["_Session"]:
        name = stem_for(seat.owner, seat.visitor)
        if name not in self._lines:
            self._lines[name] = Line(self._api, self._cast, self._timing, self._tasks)
        line = self._lines[name]
        line.rooms += 1
        try:
            yield _Session(line)
        finally:
            await self._leave(name, line)

    async def _leave(self, name: str, line: Line) -> None:
        # Still counted while the socket closes, so that a newcomer waits on this same line.
        try:
            if line.rooms == 1:
                await line.close()
        finally:
            line.rooms -= 1
            if not line.rooms:
                line.hang_up()
                del self._lines[name]


class _Session:
    """One room's use of a line. The server cannot dedupe, so a reply is kept until it settles."""

    def __init__(self, line: Line) -> None:
        self._line = line
        self._attempt: Attempt | None = None

    @property
    def may_be_billed(self) -> bool:
        return self._attempt is not None and self._attempt.may_be_billed

    async def ask(self, seat: Seat, question: Question) -> Reply:
        attempt = self._attempt
        if not (attempt and attempt.turn == question.turn and attempt.is_answered):
            attempt = self._attempt = Attempt(question, wants_speech=seat.wants_speech)
            await self._line.carry(seat, attempt)
        return attempt.reply()

    def settle(self) -> None:
        self._attempt = None
