"""A character's one socket, which all the rooms of its owner and visitor share.

    a place ─► connect, or ping ─► is it dedicated? ─► pictures, text ─► the reply ─► its speech
       ▲                                                                                  │
       └──────────────── the next turn; after any failure, on a new socket ───────────────┘

The server gives a character to its newest socket, and mixes replies that overlap. Hence one
socket, one turn at a time, and no second use of a socket on which a turn was left unfinished.
A call is like one long turn, on a socket of its own in audio mode.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from bridge import metrics
from bridge.companions.errors import Unavailable
from bridge.companions.neko.api import Api
from bridge.companions.neko.attempt import Attempt
from bridge.companions.neko.audio import AudioSession
from bridge.companions.neko.characters import Characters
from bridge.companions.neko.connection import Connection, Displaced, SessionFailed
from bridge.companions.neko.places import Places
from bridge.companions.neko.recording import Recording
from bridge.companions.neko.timing import Timing
from bridge.companions.neko.wire import PING, START_AUDIO, START_TEXT
from bridge.companions.protocol import ChatInfo
from bridge.core.wire import Json


class CharacterSession:
    def __init__(
        self,
        api: Api,
        characters: Characters,
        places: Places,
        timing: Timing,
        tasks: asyncio.TaskGroup,
    ) -> None:
        self.rooms = 0
        self._api = api
        self._characters = characters
        self._places = places
        self._timing = timing
        self._tasks = tasks
        self._in_use = asyncio.Lock()
        self._connection: Connection | None = None
        self._has_failed = False
        self._has_given_way = False
        self._wants_speech = False

    async def ask(self, chat: ChatInfo, attempt: Attempt) -> None:
        """Returns once the attempt is answered."""
        async with self._in_use, self._places.turn(self, chat.owner):
            try:
                async with asyncio.timeout(self._timing.turn):
                    connection = await self._connect(chat)
                    if self._has_failed or attempt.is_repeat:
                        await connection.wait_for_a_late_ending(self._timing.aftermath)
                    await self._run_turn(connection, attempt, chat)
            except BaseException:
                self._has_failed = True
                self.abort()
                raise
            self._has_failed = False

    @contextlib.asynccontextmanager
    async def audio_mode(self, chat: ChatInfo) -> AsyncIterator[AudioSession | None]:
        async with self._in_use, self._places.turn(self, chat.owner):
            try:
                await self.give_way()
                try:
                    connection = await self._open(chat, START_AUDIO)
                except SessionFailed:
                    yield None
                    return
                audio = AudioSession(self._api, connection, self._timing)
                connection.taker = audio.take
                self._has_failed = True  # It may end in mid-reply, like a turn that fails.
                watch = self._tasks.create_task(audio.watch())
                try:
                    yield audio
                finally:
                    watch.cancel()
            finally:
                self._has_given_way = True
                self.abort()

    def abort(self) -> None:
        if self._connection:
            self._connection.abort()

    async def give_way(self) -> None:
        self._has_given_way = True
        await self._disconnect()

    async def close(self) -> None:
        async with self._in_use:
            await self._disconnect()

    @contextlib.asynccontextmanager
    async def suspended(self) -> AsyncIterator[None]:
        """Fail the turn in flight, close the socket, and keep the next turn waiting."""
        self.abort()
        async with self._in_use:
            await self._disconnect()
            yield

    async def _connect(self, chat: ChatInfo) -> Connection:
        if chat.wants_speech != self._wants_speech:  # A session keeps the voice that it began with.
            self._wants_speech = chat.wants_speech
            await self.give_way()
        if self._connection and await self._is_alive(self._connection):
            return self._connection
        return await self._open(chat, START_TEXT)

    async def _open(self, chat: ChatInfo, start: Json) -> Connection:
        await self._disconnect()
        await self._api.require_dedicated()
        character = await self._characters.provide(chat)
        if self._connection and not self._has_given_way:
            metrics.RECONNECTS.labels("neko").inc()
        self._has_given_way = False
        self._connection = Connection(self._api, character, start, self._tasks)
        await self._connection.wait_for_start(self._timing.start)
        return self._connection

    async def _is_alive(self, connection: Connection) -> bool:
        if not connection.is_open:
            return False
        try:
            await connection.prove_alive(self._timing.request)
        except Displaced:
            raise  # The relay backs off, so that two clients do not fight over the character.
        except Unavailable:
            return False
        return True

    async def _run_turn(self, connection: Connection, attempt: Attempt, chat: ChatInfo) -> None:
        await self._api.require_dedicated()
        await attempt.question.confirm()  # It may have waited minutes for its place.
        connection.taker = attempt.take
        try:
            for frame in attempt.inputs(chat.visitor_name):
                await connection.send(frame)
            attempt.is_sent = True
            await self._wait_for_text(connection, attempt)
            if attempt.wants_speech:
                await self._wait_for_speech(connection, attempt.recording)
        finally:
            connection.taker = None

    async def _wait_for_text(self, connection: Connection, attempt: Attempt) -> None:
        while not attempt.is_answered:
            if attempt.may_be_answered:
                if not await connection.until(
                    lambda: not attempt.may_be_answered, self._timing.grace
                ):
                    attempt.finish()
            elif not await connection.until(
                lambda: attempt.is_answered or attempt.may_be_answered, self._timing.ping
            ):
                # A socket that has lost its character is closed only when it next sends.
                await connection.send(PING)

    async def _wait_for_speech(self, connection: Connection, recording: Recording) -> None:
        """The text has arrived, so a failure from here on loses only the speech."""
        with contextlib.suppress(TimeoutError, Unavailable):
            async with asyncio.timeout(self._timing.speech):
                while not recording.is_over:
                    if not await self._wait_for_more_sound(connection, recording):
                        recording.is_over = True

    async def _wait_for_more_sound(self, connection: Connection, recording: Recording) -> bool:
        heard = recording.size
        patience = self._timing.quiet if heard else self._timing.first_sound
        return await connection.until(lambda: recording.is_over or recording.size > heard, patience)

    async def _disconnect(self) -> None:
        if self._connection:
            await self._connection.close()
