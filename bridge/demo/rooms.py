"""A chat and the owner's control room: opening them, and what the two people's clients see."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from bridge.core.ids import EventId, RoomId, UserId
from bridge.demo.client import Client, Post
from bridge.demo.scene import DemoError, Line, NotSent, Voice, says
from bridge.demo.source import Source

_CARDS = (
    *("draft.shown", "draft.confirm", "companion.call"),
    *("question.shown", "question.keep", "meeting.shown"),
)
_ZONE = "Europe/Lisbon"
_DELIVERY_SECONDS = 10
_COMMAND_SECONDS = 120
"""At `!login`, the bridge tries a silent backend three times before it answers."""


@dataclass(frozen=True, slots=True)
class People:
    owner: Client
    visitor: Client
    bot: UserId
    names: Mapping[UserId, str]


class Rooms:
    def __init__(self, people: People, control: RoomId, chat: RoomId, answerer: UserId) -> None:
        self.people = people
        self._control = control
        self.chat = chat
        self._answerer = answerer
        self._seen = set(people.owner.posts)

    async def say(self, voice: Voice, text: str) -> EventId:
        """Speak as one of the people, or raise `NotSent`."""
        person = self.people.visitor if voice is Voice.VISITOR else self.people.owner
        return await person.say(self._control if voice is Voice.OWNER_TO_BOT else self.chat, text)

    async def react_to_card(self, key: str) -> EventId:
        return await self.people.owner.react(self._last_card(), key)

    async def reply_to_card(self, text: str) -> EventId:
        return await self.people.owner.reply(self._last_card(), text)

    async def command(self, text: str) -> str:
        """Give it as the owner, unseen. Returns the bot's answer."""
        answer = await _command(self.people, self._control, text)
        self._seen.update(self.people.owner.posts)
        return answer

    def notices(self) -> list[Post]:
        return self.people.owner.heard(self.people.bot, self._control)

    def _last_card(self) -> Post:
        cards = [post for post in self.notices() if says(post.text, *_CARDS)]
        if not cards:
            raise NotSent("nothing waits for Alice yet. Ask her something as Bob")
        return cards[-1]

    async def follow(
        self, person: Client, on_line: Callable[[Line], None], on_typing: Callable[[bool], None]
    ) -> None:
        """Report each line that this person gets, and the companion's typing, until cancelled."""
        async for _ in person.syncs():
            is_typing = person.sees_typing(self._answerer, self.chat)
            for post in self._news(person):
                shown = await self._visitors_copy(post) if post.room == self.chat else post
                on_line(self._line(shown, person))
            if person is self.people.owner:
                on_typing(is_typing)

    def _news(self, person: Client) -> list[Post]:
        # The chat follows the owner's sync alone, to keep it in order with their notices.
        news = [
            post
            for post in person.posts.values()
            if post.id not in self._seen and (person is self.people.owner or post.room != self.chat)
        ]
        self._seen.update(post.id for post in news)
        return sorted(news, key=lambda post: post.sent_at)

    async def _visitors_copy(self, post: Post) -> Post:
        """The chat is shown as the visitor decrypts it."""
        visitor = self.people.visitor
        try:
            await visitor.until(lambda: post.id in visitor.posts, _DELIVERY_SECONDS)
        except TimeoutError:
            return replace(post, text="(the visitor has not received this)")
        return visitor.posts[post.id]

    def _line(self, post: Post, reader: Client) -> Line:
        names, in_chat = self.people.names, post.room == self.chat
        if in_chat and post.is_companions:
            voice = Voice.COMPANION
        elif post.sender == self.people.bot:
            voice = Voice.BOT
        elif post.sender == self.people.owner.id:
            voice = Voice.OWNER if in_chat else Voice.OWNER_TO_BOT
        else:
            voice = Voice.VISITOR
        return Line(
            post.id,
            voice,
            names.get(post.sender, post.sender),
            post.text,
            private_to=None if in_chat else names[reader.id],
            answers=post.answers,
            is_encrypted=post.is_encrypted,
        )


async def open_rooms(people: People, source: Source, calendar: str, *, is_linked: bool) -> Rooms:
    """The owner links, or else invites the bot into the chat, by the same commands as anyone."""
    owner, visitor = people.owner, people.visitor
    control = await _enrol(people, source)
    for command in (
        f"!timezone {_ZONE}",
        f"!calendar http://{calendar}/alice.ics",
        f"!calendar for {visitor.id}",
    ):
        await _command(people, control, command)
    if is_linked:
        await _link(people, control)
    invited = [visitor.id] if is_linked else [visitor.id, people.bot]
    chat = await owner.open_room(*invited)
    await visitor.until(lambda: visitor.members(chat) >= set(invited))
    if not is_linked:
        posts = owner.posts.values()
        await owner.until(lambda: any(says(it.text, "room.answering") for it in posts))
    return Rooms(people, control, chat, answerer=owner.id if is_linked else people.bot)


async def _enrol(people: People, source: Source) -> RoomId:
    control = await people.owner.open_room(people.bot)
    login = f"!login {source.token or source.backend.type}"
    answer = await _command(people, control, login)
    if not says(answer, "login.done"):
        reason = answer.splitlines()[0]
        raise DemoError(
            f"The owner could not log in with {source.options}. The bot said:\n{reason}"
        )
    if source.persona:
        await _command(people, control, f"!persona {source.persona}")
    return control


async def _link(people: People, control: RoomId) -> None:
    answer, posts = await _command(people, control, "!link"), people.owner.posts.values()
    if not says(answer, "link.done", "link.begun"):
        raise DemoError(f"The owner could not link. The bot said:\n{answer}")
    await people.owner.until(lambda: any(says(it.text, "link.done") for it in posts))


async def _command(people: People, control: RoomId, text: str) -> str:
    owner, bot = people.owner, people.bot
    before = len(owner.heard(bot, control))
    await owner.say(control, text)

    def answers() -> list[str]:
        texts = [post.text for post in owner.heard(bot, control)[before:]]
        return [each for each in texts if not says(each, "greeting.newcomer", "greeting.owner")]

    return (await owner.until(answers, _COMMAND_SECONDS))[0]
