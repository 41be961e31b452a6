"""The chat loop: each line typed is sent to a room, and all that happens there is shown."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from bridge.core.ids import EventId
from bridge.core.syntax import is_conversation_command
from bridge.demo.keyboard import Keyboard
from bridge.demo.rooms import Rooms
from bridge.demo.scene import Line, NotSent, Voice, says
from bridge.demo.screen import Screen

_VOICES = {"/owner": Voice.OWNER, "/bot": Voice.OWNER_TO_BOT}
_REACTIONS = {"/yes": "👍", "/no": "👎"}
_NO_OUTCOME = (
    *("room.answered", "room.answered_by_bot", "companion.call", "question.shown", "meeting.shown"),
    *("question.answered", "question.drafting", "draft.redone"),
)
"""What the bot says beside a reply, or ahead of a reply or a draft."""
_SILENCE_SECONDS = 10.0
"""After so long with neither an answer nor typing, none is coming."""
_TYPING_SECONDS = 330.0
"""As long as the bridge gives one attempt at a turn."""


class Chat:
    def __init__(self, rooms: Rooms, keyboard: Keyboard, screen: Screen) -> None:
        self._rooms = rooms
        self._keyboard = keyboard
        self._screen = screen
        self._since_spoken: list[Line] = []
        self._is_typing = False
        self._changed = asyncio.Event()

    async def run(self) -> None:
        """Until `/quit` or the end of the input."""
        async with asyncio.TaskGroup() as tasks:
            following = [
                tasks.create_task(self._rooms.follow(person, self._on_line, self._on_typing))
                for person in (self._rooms.people.owner, self._rooms.people.visitor)
            ]
            while (typed := await self._keyboard.read()) is not None:
                if typed.strip().lower() == "/quit":
                    break
                if typed.strip():
                    await self._take(typed.strip())
            for task in following:
                task.cancel()

    def _on_line(self, line: Line) -> None:
        self._screen.show(line)
        self._since_spoken.append(line)
        self._changed.set()

    def _on_typing(self, is_typing: bool) -> None:
        self._screen.show_typing(is_typing)
        self._is_typing = is_typing
        self._changed.set()

    async def _take(self, typed: str) -> None:
        word, *rest = typed.split(maxsplit=1)
        if not word.startswith("/"):
            await self._act(self._rooms.say(Voice.VISITOR, typed))
        elif (voice := _VOICES.get(word.lower())) and rest:
            is_talk = voice is Voice.OWNER and not is_conversation_command(rest[0], from_owner=True)
            await self._act(self._rooms.say(voice, rest[0]), expects_answer=not is_talk)
        elif (key := _REACTIONS.get(word.lower())) and not rest:
            await self._act(self._rooms.react_to_card(key))
        elif word.lower() == "/reply" and rest:
            await self._act(self._rooms.reply_to_card(rest[0]))
        else:
            self._screen.show_help()

    async def _act(self, sending: Awaitable[EventId], *, expects_answer: bool = True) -> None:
        self._since_spoken.clear()
        try:
            said = await sending
        except NotSent as error:
            self._screen.remark(f"Not sent: {error}.")
            return
        if not self._keyboard.is_live:
            await self._await_outcome(said, expects_answer=expects_answer)

    async def _await_outcome(self, said: EventId, *, expects_answer: bool) -> None:
        """Piped lines come all at once, and would otherwise be merged or overrule each other."""

        def is_over() -> bool:
            lines = self._since_spoken
            is_shown = any(line.id == said for line in lines)
            return is_shown and (not expects_answer or _is_answered(said, lines))

        await self._wait(lambda: is_over() or self._is_typing, _SILENCE_SECONDS)
        if self._is_typing:  # It lasts until the last part of a long reply is out.
            await self._wait(lambda: not self._is_typing, _TYPING_SECONDS)
            await self._wait(is_over, _SILENCE_SECONDS)
        if not is_over():
            self._screen.remark("No reply came. /bot !why bob says why.")

    async def _wait(self, condition: Callable[[], bool], seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    self._changed.clear()
                    await self._changed.wait()


def _is_answered(said: EventId, lines: list[Line]) -> bool:
    # A meeting's file comes ahead of the word that it is booked, and is no outcome.
    told = [it.text for it in lines if it.voice is Voice.BOT and not it.text.endswith(".ics")]
    replies = sum(line.voice is Voice.COMPANION for line in lines)
    if any(says(text, "draft.approved", "draft.rewritten", "meeting.declined") for text in told):
        return replies > 0
    if any(says(text, "meeting.booked") for text in told):
        return replies > 1  # The second is the calendar file.
    outcomes = [text for text in told if not says(text, *_NO_OUTCOME)]
    return bool(outcomes) or any(said in line.answers for line in lines)
