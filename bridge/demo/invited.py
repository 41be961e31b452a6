"""The scene in which an owner invites the bot into a plain room with a visitor."""

import asyncio
from collections.abc import Mapping
from typing import Self

import httpx

from bridge.core.events import ANSWERS
from bridge.core.ids import EventId, RoomId, UserId
from bridge.demo.person import Json, Person
from bridge.demo.scene import Audience, DemoError, Line, NotSent, Voice
from bridge.matrix.wire import text_at, texts_at
from bridge.texts import Phrase

_LOGIN_SECONDS = 120
"""The bridge tries a silent backend three times before it answers."""


async def enrol(owner: Person, bot: UserId, token: str) -> RoomId:
    """Send `!login` as a person would, and return their control room."""
    control = await owner.open_room(bot)
    await owner.say(control, f"!login {token}")

    def answers() -> list[str]:
        bodies = [text_at(event, "content", "body") for event in owner.heard(bot, control)]
        return [body for body in bodies if body != Phrase("greeting.newcomer").plain()]

    answer, *_ = await owner.until(answers, _LOGIN_SECONDS)
    if not answer.startswith(Phrase("login.done", bot=bot).plain()):
        reason = answer.splitlines()[0]
        raise DemoError(f"The owner could not log in with --pouchy-token. The bot said:\n{reason}")
    return control


class InvitedScene:
    def __init__(
        self,
        owner: Person,
        visitor: Person,
        bot: UserId,
        names: Mapping[UserId, str],
        control: RoomId,
        chat: RoomId,
    ) -> None:
        self._owner, self._visitor, self._bot, self._names = owner, visitor, bot, names
        self._control, self._chat = control, chat
        self._seen = {event["event_id"] for event in owner.timelines[control]}

    @classmethod
    async def open(
        cls, owner: Person, visitor: Person, bot: UserId, names: Mapping[UserId, str], token: str
    ) -> Self:
        control = await enrol(owner, bot, token)
        told = len(owner.heard(bot, control))
        chat = await owner.open_room(visitor.id, bot)
        await visitor.until(lambda: {bot, visitor.id} <= visitor.members(chat))
        await owner.until(lambda: owner.heard(bot, control)[told:])  # "…now answers…"
        return cls(owner, visitor, bot, names, control, chat)

    async def say(self, voice: Voice, text: str) -> EventId:
        person = self._visitor if voice is Voice.VISITOR else self._owner
        room = self._control if voice is Voice.OWNER_TO_BOT else self._chat
        try:
            return await person.say(room, text)
        except httpx.HTTPStatusError as error:
            raise NotSent(error.response.reason_phrase) from None
        except httpx.TransportError:
            raise NotSent("the homeserver does not answer") from None

    async def follow(self, audience: Audience) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._follow(self._owner, audience))
            tasks.create_task(self._follow(self._visitor, audience))

    async def _follow(self, person: Person, audience: Audience) -> None:
        async for _ in person.syncs():
            for event in self._news(person):
                audience.hear(self._line(event, person))
            if person is self._owner:
                audience.see_typing(self._bot in person.typing[self._chat])

    def _news(self, person: Person) -> list[Json]:
        # The chat is read through the owner alone, to keep it in order with their notices.
        rooms = [room for room in person.timelines if person is self._owner or room != self._chat]
        news = [
            event
            for room in rooms
            for event in person.timelines[room]
            if event["event_id"] not in self._seen and _text_of(event)
        ]
        self._seen.update(event["event_id"] for event in news)
        return sorted(news, key=lambda event: event["origin_server_ts"])

    def _line(self, event: Json, reader: Person) -> Line:
        sender, in_chat = event["sender"], event["room_id"] == self._chat
        if sender == self._bot:
            voice = Voice.COMPANION if in_chat else Voice.BOT
        elif sender == self._owner.id:
            voice = Voice.OWNER if in_chat else Voice.OWNER_TO_BOT
        else:
            voice = Voice.VISITOR
        return Line(
            EventId(event["event_id"]),
            voice,
            self._names.get(sender, sender),
            _text_of(event),
            private_to=None if in_chat else self._names[reader.id],
            answers=tuple(map(EventId, texts_at(event, "content", ANSWERS))),
        )


def _text_of(event: Json) -> str:
    if event["type"] == "m.room.encrypted":  # As is every room that the bot opens itself.
        return "(encrypted, and this terminal holds no keys)"
    return text_at(event, "content", "body")
