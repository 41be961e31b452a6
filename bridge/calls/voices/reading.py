"""Reading one reply aloud, a sentence at a time, while it may still be growing."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import NoReturn

from bridge.calls.protocol import Audio, CallEnded, Played, Sound
from bridge.core.calls import Ending
from bridge.core.speech import beginning_of, joined, sentences_of
from bridge.tasks import stop

_SETTLING_SECONDS = 1.0
"""How long the media process has to say how much it played, or that it has ended."""


def was_heard(played: Played) -> bool:
    """A sound that was never decoded has no length."""
    return played.is_whole and played.seconds > 0


async def fail_unplayed() -> NoReturn:
    """If the media has ended, the line knows the cause, and ends the call first."""
    await asyncio.sleep(_SETTLING_SECONDS)
    raise CallEnded(Ending.VOICE_FAILED, "its speech could not be played")


class Reading:
    """An `Utterance`. Its sentences are played only while `quiet` is set."""

    def __init__(
        self, audio: Audio, synthesize: Callable[[str], Awaitable[Sound]], quiet: asyncio.Event
    ) -> None:
        self._audio, self._synthesize, self._quiet = audio, synthesize, quiet
        self._text, self._is_whole = "", False
        self._changed, self._over = asyncio.Event(), asyncio.Event()
        self._taken: Counter[str] = Counter()
        self._plays: list[tuple[str, asyncio.Future[Played]]] = []
        self._is_paused = False
        self._task: asyncio.Task[None] | None = None

    def grow(self, text: str, *, is_whole: bool = False) -> None:
        self._text, self._is_whole = text, is_whole
        self._changed.set()

    async def finish(self, text: str) -> str:
        self.grow(text, is_whole=True)
        await self._over.wait()
        if self._plays:
            await asyncio.wait([self._plays[-1][1]], timeout=_SETTLING_SECONDS)
        return self.heard

    def abandon(self) -> None:
        self.pause()
        self._over.set()
        if self._task:
            self._task.cancel()

    def pause(self) -> None:
        """Fall silent. Unless it is then abandoned, the sentence begins again once it is quiet."""
        if self._plays and not (self._plays[-1][1].done() or self._is_paused):
            self._is_paused = True
            self._audio.hush()

    @property
    def heard(self) -> str:
        plays = [(sentence, play.result()) for sentence, play in self._plays if play.done()]
        whole = [sentence for sentence, played in plays if was_heard(played)]
        if plays and not (last := plays[-1][1]).is_whole:
            whole.append(beginning_of(plays[-1][0], last.seconds / last.of_seconds))
        return joined(whole)

    async def run(self) -> None:
        """Until it has been read, or abandoned."""
        if self._over.is_set():
            return
        self._task = task = asyncio.create_task(self._read())
        try:
            await asyncio.wait([task])
        finally:
            self.abandon()
            await asyncio.gather(task, return_exceptions=True)
        if not task.cancelled():
            task.result()

    async def _read(self) -> None:
        making = asyncio.create_task(self._make_next())
        try:
            while made := await making:
                making = asyncio.create_task(self._make_next())
                await self._play(*made)
        finally:
            await stop(making)

    async def _make_next(self) -> tuple[str, Sound] | None:
        """A reply starts afresh after a tool's call, so sentences are told apart by their words."""
        while True:
            self._changed.clear()
            seen: Counter[str] = Counter()
            for sentence in sentences_of(self._text, is_whole=self._is_whole):
                seen[sentence] += 1
                if seen[sentence] > self._taken[sentence]:
                    self._taken[sentence] += 1
                    return sentence, await self._synthesize(sentence)
            if self._is_whole:
                return None
            await self._changed.wait()

    async def _play(self, sentence: str, sound: Sound) -> None:
        while True:
            while not self._quiet.is_set():
                await self._quiet.wait()
            if sentence not in sentences_of(self._text, is_whole=self._is_whole):
                self._taken[sentence] -= 1  # The reply has started afresh, without it.
                self._changed.set()
                return
            self._is_paused, play = False, self._audio.play(sound)
            self._plays.append((sentence, play))
            if was_heard(await asyncio.shield(play)):
                return
            if not self._is_paused:
                await fail_unplayed()
