"""A chat and the owner's control room, seen through the two people's clients."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from bridge.core.ids import EventId, RoomId, UserId
from bridge.demo.client import Client, Post
from bridge.demo.scene import Line, NotSent, Voice, says

_DELIVERY_SECONDS = 10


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
        self._chat = chat
        self._answerer = answerer
        self._seen = set(people.owner.posts)

    async def say(self, voice: Voice, text: str) -> EventId:
        """Speak as one of the people, or raise `NotSent`."""
        person = self.people.visitor if voice is Voice.VISITOR else self.people.owner
        return await person.say(self._control if voice is Voice.OWNER_TO_BOT else self._chat, text)

    async def react_to_draft(self, key: str) -> EventId:
        told = self.people.owner.heard(self.people.bot, self._control)
        drafts = [post for post in told if says(post.text, "draft.shown")]
        if not drafts:
            raise NotSent("there is no draft yet. Send /bot !mode draft, then write as Bob")
        return await self.people.owner.react(drafts[-1], key)

    async def follow(
        self, person: Client, on_line: Callable[[Line], None], on_typing: Callable[[bool], None]
    ) -> None:
        """Report each line that this person gets, and the companion's typing, until cancelled."""
        async for _ in person.syncs():
            is_typing = person.sees_typing(self._answerer, self._chat)
            for post in self._news(person):
                shown = await self._visitors_copy(post) if post.room == self._chat else post
                on_line(self._line(shown, person))
            if person is self.people.owner:
                on_typing(is_typing)

    def _news(self, person: Client) -> list[Post]:
        # The chat follows the owner's sync alone, to keep it in order with their notices.
        news = [
            post
            for post in person.posts.values()
            if post.id not in self._seen
            and (person is self.people.owner or post.room != self._chat)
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
        names, in_chat = self.people.names, post.room == self._chat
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
